# What every agent with a network shares.
engine: auto              # compiled, torch, or auto: compiled wherever it applies
precision: float32        # or bfloat16, for training's products, on a CPU or GPU that has it
lr: 0.001                 # learning rate, which schedule.lr scales
gamma: 0.99               # discount per step
optimiser: adam           # adam, rmsprop or sgd
optimiser_eps: 1.0e-8     # keeps Adam's and RMSprop's divisor above zero
momentum: 0.0             # for rmsprop and sgd
max_grad_norm: null       # gradients longer than this are shortened to it
normalise_obs: false      # scale observations by their running mean and variance
normalise_reward: false   # scale rewards by the running spread of discounted returns
normaliser: clipped       # clipped cuts scaled values off at 10, as is usual; invariant cuts nothing off, and works in any units
return_spread: 1.0        # the standard deviation that discounted returns are scaled to
reward_clip: null         # learn from rewards clipped to this size, in the environment's units
