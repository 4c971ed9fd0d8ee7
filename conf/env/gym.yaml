# Any Gymnasium environment: env=gym env.id=ID.
defaults: [_solved, _self_]
_target_: rlrun.envs.gym.spec.GymSpec
id: ???                   # a registered id, or module:Name-v0 to import a module first
num_envs: 8               # environments played side by side
max_episode_steps: null   # steps after which an episode is cut; null takes the environment's own limit
frame_skip: 1             # times a step repeats its action
frame_stack: null         # latest observations shown together; null is 1
vectorised: true          # train on the environment's own vector version, if it has one
compiled: true            # for CartPole-v1, train on rlrun's compiled version of that; scores are still Gymnasium's
flatten: null             # give the agent a Dict or Tuple as one vector; null does so for your own Agent classes
options: {}               # the environment's constructor arguments
