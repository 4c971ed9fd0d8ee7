# What every compiled game shares. A game's own file starts with `defaults: [_game, _self_]`.
defaults: [_solved, _self_]
_target_: rlrun.envs.builtin.game.GameSpec
game: ???                 # the game's class, as module.Class
backend: native           # native (ours) or ple (the original package, which you install)
obs: features             # features (scaled, relative to the player), state (raw numbers) or pixels
num_envs: 32              # games played side by side
max_episode_steps: null   # steps after which an episode is cut; null takes the game's own limit
frame_skip: 1             # times a step presses its key
frame_stack: null         # latest observations shown together; null is 4 for pixels, else 1
num_steps: 1              # frames run after each press; only the first sees the key
fps: 30                   # frames in a second of game time; changes the physics of most games
legacy: false             # keep the original's faults around resets and reward overrides
ale_actions: false        # pad the actions to six with no-ops, as the Arcade Learning Environment does
pixels:
  grey: true              # false keeps RGB
  size: null              # side of the square that the screen is resized to; null keeps its size
options: {}               # the game's constructor options
rewards: {}               # the game's reward values
