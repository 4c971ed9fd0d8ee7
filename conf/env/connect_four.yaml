# Four in a row, with discs that fall, by self-play.
defaults: [tictactoe, _self_]
board: connect_four
