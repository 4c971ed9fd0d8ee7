# Any PettingZoo environment, parallel or turn-based: env=pettingzoo env.id=ID.
defaults: [_solved, _self_]
_target_: rlrun.envs.zoo.spec.PettingZooSpec
id: ???                   # a registered id, as sisl/pursuit-v6; or module:name, for a class or function of yours
num_envs: 4               # environments played side by side
max_episode_steps: null   # steps after which an episode is cut; null leaves that to the environment
frame_skip: 1             # times a step repeats its actions
frame_stack: null         # latest observations shown together; null is 1
picture_size: 32          # a player's image is shrunk to at most this many rows and columns
grey: false               # make a player's image grey and flat, for a network with no convolutions
mask: auto                # keep to masks in info or the observation; info, for ones that come late; or off
workers: 0                # processes that step the environments; 0 is the run's own
read_as: auto             # or flat, which takes any array of bytes for an image
precision: null           # float64 keeps such observations, and wide integers, unrounded; null does where float32 would spoil them
scale_actions: false      # the agent's numbers run from -1 to 1 where they have two bounds, and are stretched to those
rounding: nearest         # how the agent's numbers become those of a Box of integers: nearest or truncate
infinite_from: null       # an action's bound of this size is none; null takes 1e18, powers of ten from 1e9, and an integer type's end
copy_option: null         # an option that gives each live copy a whole number of its own, as for a port or a file
options: {}               # the environment's constructor arguments
