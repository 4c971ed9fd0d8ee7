# Q-learning on a chain, exploring by E-values.
train: {steps: 510000, episodes: 1000, stop_when_solved: true}
eval: {every: 0, episodes: 1}  # the chain has no chance in it
tracking: {every: 200}
checkpoint: {every: 0}
explore: {name: evalue}
schedule:
  epsilon: {end: 0.01, length: 250, unit: episodes}
  lr: {shape: constant}
