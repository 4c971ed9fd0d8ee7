# Memory: a GRU after the encoder that suits the observation, whose keys it also takes. For PPO, A2C and DQN.
memory:
  cell: gru               # gru or lstm
  size: 64                # its units
  head: []                # widths of the dense layers after it
