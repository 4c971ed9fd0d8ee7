# The same with an LSTM.
defaults: [gru, _self_]
memory:
  cell: lstm
