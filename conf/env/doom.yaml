# A scenario of ViZDoom. It needs the extra `doom`.
defaults: [_console, _self_]
console: doom             # which emulator
id: VizdoomBasic-v1       # the scenario
noop_max: 0
