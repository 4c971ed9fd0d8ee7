# Your own function from an observation to an action, as a baseline.
defaults: [_baseline@_global_, _self_]
_target_: rlrun.agents.controller.Controller
function: null            # as module:name; it takes the environment's observation, and any `mask`
