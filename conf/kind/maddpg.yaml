defaults: [_any_units, _self_]
agent:
  loss: mse               # Huber's loss would learn something nearer the median than the mean
