# The keys that all agents with a network share.
# An agent's metrics are logged as `train/NAME`, and all of these agents log `lr` and `loss`. Running
# statistics are saved with the checkpoint, and stand still during evaluation.
engine: auto              # What runs the updates. auto takes the compiled engine wherever it applies, and
                          # otherwise PyTorch.
precision: float32        # With bfloat16, training multiplies matrices in bfloat16. Weights,
                          # optimisers, losses, a built-in network's last layer, reused patches, evaluation
                          # and exports stay in float32. It needs a CPU with AVX512-BF16, AMX or Arm's BF16, a
                          # CUDA device of compute capability 8, or macOS 14.
lr: 0.001                 # The learning rate, which schedule.lr scales.
optimiser: adam           # The optimiser. Adam's betas are 0.9 and 0.999, and RMSprop's decay is 0.99.
optimiser_eps: 1.0e-8     # The small number that keeps Adam's and RMSprop's divisor above zero.
momentum: 0.0             # The momentum of RMSprop or SGD.
max_grad_norm: null       # The largest joint norm of one optimiser's gradients. null turns clipping off.
normalise_obs: false      # Whether to scale observations by their running statistics. Masks, pixels for
                          # convolutions, and one player's grids of bytes are left as they are.
normaliser: clipped       # clipped is the field's usual normaliser: it adds 1e-8 to each variance, and cuts
                          # scaled values off at ±10. invariant works in any units: it widens its scale until
                          # nothing seen in training is beyond ±10. It maps an entry that has had two values
                          # to 0 and 1, and a constant entry to 0, or to 1 if all entries are constant.
