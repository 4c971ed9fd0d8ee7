# Truncation keeps longer returns from running ahead, and each update costs more than SAC's.
defaults: [sac_vector, _self_]
agent: {n_step: 3, update_every: 2}
