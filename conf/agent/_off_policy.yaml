# The keys that all agents with a replay buffer share.
# The replay holds raw values, and normalises them when they are drawn. It stores images as bytes, and each
# frame of a stack once.
defaults: [_learner, _self_]
batch_size: 128           # The steps in one update.
n_step: 1                 # How many rewards are summed before bootstrapping. There are fewer at an episode's
                          # end, and at the newest steps.
warmup_steps: 1000        # Steps before learning starts.
update_every: 1           # Steps between rounds of learning. So the number of updates does not depend on
                          # env.num_envs.
gradient_steps: 1         # The updates in one round of learning.
overlap: false            # Whether to learn while the environments take their next step, and so act on
                          # weights that are one round older. This saves time with emulators or env.workers,
                          # given a spare core or a GPU. Runs still repeat exactly.
tau: 0.005                # The share of the way that a soft update moves the target network.
replay:
  capacity: 100000        # How many steps the replay holds, split evenly between the environments.
  prioritised: false      # Whether to draw steps in proportion to their last error (Schaul et al., 2016). A
                          # new step gets the highest priority so far.
  alpha: 0.6              # The exponent of the priorities: 0 draws uniformly, and 1 in proportion to the
                          # error.
  beta: 0.4               # The starting exponent of the importance weights, which rises linearly to 1 over
                          # the budget. Each batch's largest weight is 1.
  hindsight: auto         # The share of a batch whose goals are replaced with ones that were reached later in
                          # their episodes (Andrychowicz et al., 2017). auto means 0.8 for an environment with
                          # goals, if its compute_reward gives the rewards that it pays, and otherwise 0.
