# Connect Four, learned by self-play.
# It has the rules, seats and observations of PettingZoo's classic/connect_four-v3.
defaults: [tictactoe, _self_]
board: connect_four
