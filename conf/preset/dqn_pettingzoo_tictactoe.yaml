# The same on PettingZoo's game, whose slower moves are each learned from more often.
defaults: [dqn_tictactoe, _self_]
train: {steps: 400000}
env: {num_envs: 32}
selfplay: {games: 100}
agent: {update_every: 16}
