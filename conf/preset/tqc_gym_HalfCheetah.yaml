# SAC's settings, with an update at each step. As in the paper, this task does best with no quantile dropped.
defaults: [sac_gym_HalfCheetah, _self_]
agent: {update_every: 1, dropped_quantiles: 0, critic_layer_norm: true}
