# CartPole with both velocities hidden, which needs memory.
defaults: [gym, _self_]
id: rlrun/CartPoleNoVelocity-v0
