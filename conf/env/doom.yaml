# A scenario of ViZDoom. It needs the extra `doom`.
# The scenario must have discrete actions. It is drawn at 160 by 120, and its timeout is a truncation.
defaults: [_console, _self_]
console: doom             # Which emulator runs the game.
id: VizdoomBasic-v1       # The scenario.
noop_max: 0
