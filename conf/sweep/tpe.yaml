# Draws settings at random at first, and then near the best so far (Optuna's TPE).
# The random draws are a third of the trials, from 2 to 10. Pruned and failed settings count as the worst. On
# several environments, a setting counts by its rank in its own environment.
defaults: [random, _self_]
method: tpe
