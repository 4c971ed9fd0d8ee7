# Any PettingZoo environment, parallel or turn-based: env=pettingzoo env.id=ID.
defaults: [_solved, _self_]
_target_: rlrun.envs.zoo.spec.PettingZooSpec
id: ???                   # a registered id, as sisl/pursuit-v6; or module:name, for a class or function of yours
num_envs: 4               # environments played side by side
max_episode_steps: null   # steps after which an episode is cut; null leaves that to the environment
frame_skip: 1             # times a step repeats its actions
frame_stack: null         # latest observations shown together; null is 1
picture_size: 32          # a player's image is made grey, shrunk to a square of this side, and flattened
workers: 0                # processes that step the environments; 0 is the run's own
legacy: false             # as runs of format 1, which take any array of bytes for an image
options: {}               # the environment's constructor arguments
