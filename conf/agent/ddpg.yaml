# A deterministic actor that climbs a critic, for continuous actions.
# The paper is Lillicrap et al., 2016, "Continuous control with deep reinforcement learning". The actor and
# the critics share one learning rate. The action joins a critic at its first dense layer, and on images each
# network has its own convolutions. It logs `q` and `actor_loss`, and its `loss` is the sum of the critics'
# squared errors.
defaults: [_noise, _critics, _self_]
_target_: rlrun.agents.td3.TD3
update_every: 2
twin_critics: false
actor_delay: 1            # The number of critic updates for each update of the actor and the targets.
bound_penalty: 0.0        # The weight of a penalty on the actor's outputs beyond ±2 before tanh, where the
                          # critic's gradient would vanish.
target_noise: 0.0         # The size of the noise that is added to the action in a target.
target_noise_clip: 0.5    # The largest size of the target noise.
