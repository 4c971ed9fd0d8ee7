# PPO on Hopper. A long horizon from the start can settle for standing still, and a short one for a last lunge.
# So the horizon grows: the robot first learns to move, and then not to fall.
defaults: [_ppo_mujoco, _self_]
eval: {selection_episodes: 10}
agent: {gamma: 0.995}
schedule:
  discount: {shape: linear, start: 0.99, length: 0.6}
