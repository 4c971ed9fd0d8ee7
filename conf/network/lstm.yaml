# An LSTM after the usual encoder, which gives PPO, A2C or DQN a memory.
defaults: [gru, _self_]
memory:
  cell: lstm
