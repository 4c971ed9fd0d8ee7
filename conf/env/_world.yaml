# The keys that the small worlds share.
# Observations are one-hot by default. A run reports `exact_value`, which is what its greedy policy is worth
# from the start with no time limit, beside `best_value`. It also stores values.png, visits.png and
# policy.txt, and logs `train/coverage`, the share of state-action pairs tried so far.
defaults: [_solved, _self_]
_target_: rlrun.envs.builtin.world.WorldSpec
num_envs: 1               # How many worlds are played side by side.
max_episode_steps: null   # Steps after which an episode is cut. null takes the world's own limit.
frame_stack: null         # How many of the latest observations are shown together. null means 1.
discount: 0.99            # The discount of the exact values that policies are measured by.
solved: {by: policy, episodes: 10}
