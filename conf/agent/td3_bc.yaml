# TD3 on recorded episodes, with an actor that keeps near their actions.
# The paper is Fujimoto and Gu, 2021, "A Minimalist Approach to Offline Reinforcement Learning". Its metrics
# are those of TD3, and it also logs `cloning_loss`.
defaults: [_offline_values, _self_]
_target_: rlrun.agents.td3_bc.TD3BC
alpha: 2.5                # The weight of the critic's value against the squared distance to the logged
                          # action. With 0, the actor only clones.
lr: 0.006
n_step: 3                 # With one step, the actor exploits the critics before they see far enough ahead.
twin_critics: true        # Whether to learn two critics, and take the lower value for targets.
actor_delay: 2            # The number of critic updates for each update of the actor and the targets.
target_noise: 0.2         # The size of the noise that is added to the action in a target.
target_noise_clip: 0.5    # The largest size of the target noise.
