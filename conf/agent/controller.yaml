# Your own function from an observation to an action, as a baseline.
# The function gets one episode at a time, so it may keep state between calls. If it has an argument named
# `mask`, that gets a flag for each allowed action, or None. A part of the observation that is text, or is in
# env.omit, comes as None. env.frame_stack changes what it sees only in the built-in games. Numbers pass
# through float32, and an action outside the action space stops the run. A controller cannot be exported, or
# play for a team.
defaults: [_baseline@_global_, _self_]
_target_: rlrun.agents.controller.Controller
function: null            # The function, as module:name.
