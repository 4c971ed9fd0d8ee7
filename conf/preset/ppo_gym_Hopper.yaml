# PPO on Hopper. Without an entropy bonus, the policy's spread can collapse while it only lunges or stands still.
# The horizon grows, so that the robot first learns to move, and then not to fall.
defaults: [_ppo_mujoco, _self_]
eval: {selection_episodes: 10}
agent: {gamma: 0.995, entropy_weight: 0.01}
schedule:
  discount: {shape: linear, start: 0.99, length: 0.6}
