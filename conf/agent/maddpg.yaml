# For each of several players, an actor and a critic that sees what all do.
defaults: [_noise, _self_]
_target_: rlrun.agents.maddpg.MADDPG
update_every: 4
gamma: 0.95
tau: 0.01
critic_sees: all          # besides every action. own: its player's observation; all: every player's
loss: huber               # the critics': mse or huber
actor_lr_factor: 0.3      # the actors' learning rate, as a share of lr
action_penalty: 0.001     # weight of an action's square before tanh, which keeps it off the bounds
