# PPO for tasks with a locked door. A large entropy bonus keeps the policy looking until the first rewards come, and
# scaling makes the most of those rewards. Evaluation samples, since a greedy agent can turn on the spot for ever.
defaults: [_ppo_minigrid, _self_]
eval: {deterministic: false}
agent:
  lr: 0.002
  gamma: 0.97
  update_every: 512
  epochs: 8
  entropy_weight: 0.05
  normalise_reward: true
schedule:
  lr: {end: 0.2}
  entropy: {shape: linear}
