# A deterministic actor that climbs a critic, for continuous actions.
defaults: [_noise, _self_]
_target_: rlrun.agents.td3.TD3
update_every: 2
twin_critics: false       # learn two critics, and take the lower for targets
actor_delay: 1            # critic updates to each update of the actor and the targets
bound_penalty: 0.0        # weight of the square of an output's size beyond 2 before tanh, which keeps the actor from sticking at a bound
target_noise: 0.0         # noise on the action in a target
target_noise_clip: 0.5    # its largest size
