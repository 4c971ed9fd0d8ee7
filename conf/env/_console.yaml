# The keys that Retro, Doom and Mario share. Each emulator runs in its own process.
defaults: [_solved, _self_]
_target_: rlrun.envs.emulators.console.ConsoleSpec
num_envs: 4               # How many emulators run side by side, up to 256.
max_episode_steps: null   # Steps after which an episode is cut. null leaves that to the game.
frame_skip: 4             # Frames in a step.
frame_stack: 4            # How many of the latest observations are shown together.
size: 84                  # The side of the square that the screen is resized to.
grey: true                # Whether the screen is made grey.
noop_max: 30              # The most frames that an episode waits at its start.
options: {}               # The emulator's constructor arguments.
