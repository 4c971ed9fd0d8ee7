# The same on PettingZoo's game.
defaults: [dqn_tictactoe, _self_]
env: {num_envs: 128}
