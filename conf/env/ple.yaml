# Your own game for the original PLE package: env=ple env.game=module.Class.
# The actions are the game's own, followed by the no-op, and they arrive through `pygame.event.get()`.
# Episodes repeat, and runs resume exactly, if the game draws its random numbers from `self.rng`. Doom is
# refused.
defaults: [_solved, _self_]
_target_: rlrun.envs.ple.spec.PleSpec
game: ???                 # A subclass of PLE's PyGameWrapper, as module.Class, or the name of one of PLE's
                          # games.
obs: auto                 # With state, the agent sees the numbers of `getGameState()`, ordered by key, whose
                          # count must not change. auto takes state if the game has one, and otherwise pixels.
num_envs: 8               # How many games are played side by side, up to 4,096.
max_episode_steps: null   # Steps after which an episode is cut. null means no limit in training.
frame_skip: 1             # How many times a step presses its key.
frame_stack: null         # How many of the latest observations are shown together. null means 4 for pixels,
                          # else 1.
num_steps: 1              # Frames run after each press; only the first sees the key.
fps: 30                   # Frames in a second of game time.
ale_actions: false        # Whether to pad the actions to six with no-ops, as the Arcade Learning Environment
                          # does.
pixels:
  grey: true              # Whether the screen is made grey.
  size: null              # The side of the square that the screen is resized to. null keeps its size.
options: {}               # The game's constructor arguments.
rewards: {}               # The game's reward values.
