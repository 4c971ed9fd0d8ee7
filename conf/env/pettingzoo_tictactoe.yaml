# PettingZoo's own tic-tac-toe.
defaults: [pettingzoo, _self_]
id: classic/tictactoe-v3
