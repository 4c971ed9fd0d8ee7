# Super Mario Bros. It needs gym-super-mario-bros, which you install.
# That package needs Python 3.13 or later, and an installation without the extra `retro`.
defaults: [_console, _self_]
console: mario            # Which emulator runs the game.
id: SuperMarioBros-1-1-v0 # The world and stage.
buttons: [[], [right], [right, A], [right, B], [right, A, B], [A], [left]]  # The buttons that each action presses.
