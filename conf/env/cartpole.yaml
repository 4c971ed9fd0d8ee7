# Balance a pole on a cart.
defaults: [gym, _self_]
id: CartPole-v1
