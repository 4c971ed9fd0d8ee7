# Any Gymnasium environment: env=gym env.id=ID, or env.factory=module:function.
defaults: [_solved, _self_]
_target_: rlrun.envs.gym.spec.GymSpec
id: null                  # a registered id, or module:Name-v0 to import a module first
factory: null             # in place of an id, a function or class that makes the environment, as module:name
num_envs: 8               # environments played side by side
max_episode_steps: null   # steps after which an episode is cut; null takes the environment's own limit
frame_skip: 1             # times a step repeats its action
frame_stack: null         # latest observations shown together; null is 1
vectorised: true          # train on the environment's own vector version, if it has one
compiled: true            # for CartPole-v1 and MinAtar, train on rlrun's compiled version; scores are still the original's
workers: 0                # processes that step the environments; 0 is the run's own
wrappers: []              # innermost first, each a dotted name or {_target_: CLASS, ...arguments}
mask: auto                # keep to a mask in info, action_masks() or the observation; info, for one that comes late; or off
read_as: auto             # pixels (scaled), grid (for convolutions) or vector; a section of those by key; or flat: one array, all bytes as pixels
channels: auto            # where an image has its channels: first or last; or a section of those by key
omit: []                  # keys of the observation to leave out
precision: null           # float64 keeps such observations, and wide integers, unrounded; null does where float32 would spoil them
act_as: auto              # or flat: one choice among all combinations, and a Box of integers as numbers
scale_actions: false      # the agent's numbers run from -1 to 1 where they have two bounds, and are stretched to those
rounding: nearest         # how the agent's numbers become those of a Box of integers: nearest or truncate
infinite_from: null       # an action's bound of this size is none; null takes 1e18, powers of ten from 1e9, and an integer type's end
copy_option: null         # an option that gives each live copy a whole number of its own, as for a port or a file
options: {}               # the arguments of the environment's constructor, or of the factory
