# A console game in stable-retro. It needs the extra `retro`.
defaults: [_console, _self_]
console: retro            # Which emulator runs the game.
id: Airstriker-Genesis-v0 # The game. Any game but Airstriker needs your own ROM, which `python -m
                          # stable_retro.import FOLDER` adds.
state: null               # The saved state that episodes start from. null means the game's default.
buttons: null             # Each action's buttons, as [[],[LEFT],[LEFT,B]]. null means every combination that
                          # the game allows.
