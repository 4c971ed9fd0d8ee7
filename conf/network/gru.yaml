# A GRU after the usual encoder, which gives PPO, A2C or DQN a memory.
# The encoder is the network that the run would otherwise have, and it takes that network's keys. With
# `network.hidden=[]`, the observation goes straight in. An actor and a critic each have a memory, unless
# agent.shared_network makes them one. The gates start so that the units keep their contents for up to 64
# steps (Tallec and Ollivier, 2018).
memory:
  cell: gru               # The recurrent layer: gru or lstm.
  size: 64                # The number of recurrent units.
  head: []                # The widths of the dense layers after the recurrent one.
