# A console game in stable-retro. It needs the extra `retro`.
defaults: [_console, _self_]
console: retro            # which emulator
id: Airstriker-Genesis-v0 # the game; all but this one need a ROM of your own
state: null               # the saved state that episodes start from; null is the game's default
buttons: null             # each action's buttons, as [[],[LEFT],[LEFT,B]]; null is every combination that the game allows
