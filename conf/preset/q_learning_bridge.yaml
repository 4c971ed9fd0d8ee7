# Q-learning on the bridge, exploring by LLL.
train: {steps: 1000000, episodes: 1000, stop_when_solved: true}
eval: {every: 0, episodes: 1}  # the bridge has no chance in it
tracking: {every: 200}
checkpoint: {every: 0}
explore: {name: lll}
schedule:
  epsilon: {shape: constant, start: 0.1}
  lr: {shape: constant}
