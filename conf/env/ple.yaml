# Your own game for the original PLE package: env=ple env.game=module.Class.
defaults: [_solved, _self_]
_target_: rlrun.envs.ple.spec.PleSpec
game: ???                 # a subclass of PLE's PyGameWrapper, as module.Class, or the name of one of PLE's games
obs: auto                 # state (the numbers of its state dict, ordered by key) or pixels; auto is state if it has one
num_envs: 8               # games played side by side
max_episode_steps: null   # steps after which an episode is cut; null is no limit in training
frame_skip: 1             # times a step presses its key
frame_stack: null         # latest observations shown together; null is 4 for pixels, else 1
num_steps: 1              # frames run after each press; only the first sees the key
fps: 30                   # frames in a second of game time
ale_actions: false        # pad the actions to six with no-ops, as the Arcade Learning Environment does
pixels:
  grey: true              # false keeps RGB
  size: null              # side of the square that the screen is resized to; null keeps its size
options: {}               # the game's constructor arguments
rewards: {}               # the game's reward values
