# The settings of dqn_tictactoe, on PettingZoo's game.
defaults: [dqn_tictactoe, _self_]
env: {num_envs: 128}
