# This preset takes the settings for Atari, with rewards scaled and not clipped, since they measure progress.
defaults: [dqn_atari, _self_]
agent: {reward_clip: null, normalise_reward: true}
