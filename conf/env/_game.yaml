# The keys that all compiled games share.
# A game's own file starts with `defaults: [_game, _self_]`. Actions are listed in index order. A game's own
# time limit counts frames, so it is divided by frame_skip x num_steps. Rewards that fall in one step add up.
defaults: [_solved, _self_]
_target_: rlrun.envs.builtin.game.GameSpec
game: ???                 # The game's class, as module.Class.
backend: native           # native runs the built-in game. ple runs the original package, which you install.
obs: features             # What the agent sees: features (scaled, and relative to the player), state (the raw
                          # numbers) or pixels.
num_envs: 32              # How many games are played side by side.
max_episode_steps: null   # Steps after which an episode is cut. null takes the game's own limit.
frame_skip: 1             # How many times a step presses its key.
frame_stack: null         # How many of the latest observations are shown together. null means 4 for pixels,
                          # else 1.
num_steps: 1              # Frames run after each press; only the first sees the key.
fps: 30                   # Frames in a second of game time; changes the physics of most games.
legacy: false             # Whether to keep the original's faults around resets and reward overrides.
ale_actions: false        # Whether to pad the actions to six with no-ops, as the Arcade Learning Environment
                          # does.
pixels:
  grey: true              # Whether the screen is made grey.
  size: null              # The side of the square that the screen is resized to. null keeps its size.
options: {}               # The game's constructor options.
rewards: {}               # The game's reward values.
