# Soft actor-critic, for continuous actions.
defaults: [_off_policy, _self_]
_target_: rlrun.agents.sac.SAC
update_every: 2
noise: none               # added to the policy's own draws in training: none, gaussian, or ou, which drifts
noise_sigma: 0.1          # its size at each step, where actions span -1 to 1
noise_theta: 0.15         # share of ou noise that fades at each step
twin_critics: true        # learn two critics, and take the lower
temperature: 0.2          # the weight of entropy, at the start
learn_temperature: true   # adjust it so that entropy nears target_entropy
target_entropy: null      # null is entropy_per_number for each of an action's numbers
entropy_per_number: -1.0  # a lower entropy gives more precise actions, and explores less
