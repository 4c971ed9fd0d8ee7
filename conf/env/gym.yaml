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
read_as: auto             # pixels (scaled), grid (unscaled, for convolutions) or vector; or a section of those by key
channels: auto            # where an image has its channels: first or last; or a section of those by key
omit: []                  # keys of the observation to leave out
legacy: false             # as runs of format 1: one flat vector, all bytes as pixels, and combinations of choices
copy_option: null         # an option that gives each live copy a whole number of its own, as for a port or a file
options: {}               # the arguments of the environment's constructor, or of the factory
