# PPO on Ant, without the 78 contact forces, which v4 also leaves out. Only v5 has that option.
defaults: [_ppo_mujoco, _self_]
eval: {every: 250000}
env:
  options: {include_cfrc_ext_in_observation: false}
agent:
  gamma: 0.985
  gae_lambda: 0.9
  update_every: 4096
  batch_size: 128
  log_std: -0.9
