# Any PettingZoo environment, parallel or turn-based: env=pettingzoo env.id=ID.
# An id that exists in both forms is played in parallel. The players' observations are then flattened and
# padded with zeros to one length. The players share a network, so images get convolutions only if all
# players' images are alike.
defaults: [_solved, _self_]
_target_: rlrun.envs.zoo.spec.PettingZooSpec
id: ???                   # A registered id, as sisl/pursuit-v6; or module:name, for a class or function of
                          # yours.
num_envs: 4               # How many environments are played side by side, up to 4,096.
max_episode_steps: null   # Steps after which an episode is cut. null leaves that to the environment.
frame_skip: 1             # How many times a step repeats its actions.
frame_stack: null         # How many of the latest observations are shown together. null means 1.
picture_size: 32          # A player's image of pixels is shrunk to at most this many rows and columns. A
                          # board is kept whole.
grey: false               # Whether to make a player's image grey and flat, which is much quicker to learn
                          # from where colour does not matter.
mask: auto                # As for env=gym: auto, info or off.
compiled: true            # Whether to train on the built-in compiled version of simple_spread, if it has no
                          # options but N, local_ratio, max_cycles and continuous_actions, and no frame skip.
                          # It needs no workers. Scores still come from the original.
workers: 0                # How many processes step the environments. With 0, the run's own process does.
read_as: auto             # With flat, any array of bytes is taken for an image.
precision: null           # As for env=gym. If one player's observation needs float64, all players get it.
scale_actions: false      # As for env=gym, with each player's own bounds.
rounding: nearest         # How the agent's numbers become a Box of integers.
infinite_from: null       # The size from which an action's bound counts as no bound, as for env=gym.
copy_option: null         # The name of an option that gives each live copy its own whole number, as for
                          # env=gym.
options: {}               # The environment's constructor arguments.
