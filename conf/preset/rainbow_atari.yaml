# The settings of Rainbow's paper, but for the replay: its million steps would take 7 GB.
defaults: [_emulator, _self_]
network: {hidden: []}
agent:
  lr: 0.0000625
  optimiser_eps: 0.00015
  max_grad_norm: 10.0
  dueling_hidden: [512]
  batch_size: 32
  warmup_steps: 20000
  update_every: 4
  overlap: true
  target_update: hard
  target_every: 8000
  replay: {alpha: 0.5}
schedule:
  lr: {shape: constant}
