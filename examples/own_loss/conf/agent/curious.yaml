# PPO with a curiosity bonus.
defaults: [ppo, _self_]
_target_: curious.Curious
curiosity: 1.0            # reward for each unit of the predictor's error
normalise_obs: true       # as in the paper: what is rarely seen then stands out
