# Super Mario Bros. It needs gym-super-mario-bros, which you install.
defaults: [_console, _self_]
console: mario            # which emulator
id: SuperMarioBros-1-1-v0 # the world and stage
buttons: [[], [right], [right, A], [right, B], [right, A, B], [A], [left]]  # each action's
