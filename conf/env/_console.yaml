# What games share whose emulators each run in a process.
defaults: [_solved, _self_]
_target_: rlrun.envs.emulators.console.ConsoleSpec
num_envs: 4               # emulators, side by side
max_episode_steps: null   # steps after which an episode is cut; null leaves that to the game
frame_skip: 4             # frames in a step
frame_stack: 4            # latest observations shown together
size: 84                  # side of the square that the screen is resized to
grey: true                # false keeps its colours
noop_max: 30              # most frames that an episode waits at its start
options: {}               # the emulator's constructor arguments
