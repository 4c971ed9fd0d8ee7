# What agents that learn from replay share.
defaults: [_learner, _self_]
batch_size: 128           # steps in an update
n_step: 1                 # rewards summed before bootstrapping
warmup_steps: 1000        # steps before learning starts
update_every: 1           # steps between rounds of learning
gradient_steps: 1         # updates in a round
overlap: false            # learn while emulators or workers take the next step, and so act on weights one round older
tau: 0.005                # share of the way that a soft update moves the target network
replay:
  capacity: 100000        # steps remembered
  prioritised: false      # draw steps in proportion to their last error
  alpha: 0.6              # how strongly: 0 is uniform, 1 is proportional
  beta: 0.4               # strength of the importance weights at the start; it rises to 1
