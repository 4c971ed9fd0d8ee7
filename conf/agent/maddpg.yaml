# Each of several players has an actor, and a critic that sees all their actions.
# The paper is Lowe et al., 2017. Each player learns from its own reward.
defaults: [_noise, _self_]
_target_: rlrun.agents.maddpg.MADDPG
update_every: 4
gamma: 0.95
tau: 0.01
critic_sees: all          # Which observations a critic sees besides all the actions: its own player's, or all
                          # players'.
loss: huber               # The critics' loss.
actor_lr_factor: 0.3      # The actors' learning rate, as a share of agent.lr.
action_penalty: 0.001     # The weight of a penalty on an action's square before tanh, which keeps the action
                          # off the bounds.
