# What the small worlds share.
defaults: [_solved, _self_]
_target_: rlrun.envs.builtin.world.WorldSpec
num_envs: 1               # worlds played side by side
max_episode_steps: null   # steps after which an episode is cut; null takes the world's own limit
frame_stack: null         # latest observations shown together; null is 1
discount: 0.99            # of the exact values that policies are measured by
solved: {by: policy, episodes: 10}
