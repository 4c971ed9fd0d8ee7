# A job for every combination of the values given.
method: grid              # How settings are chosen. Set it with sweep=NAME.
jobs: null                # How many jobs run at once. null means the cores divided by a job's threads. With a
                          # launcher it is the size of a batch, and null means 8 in a search or with pruning,
                          # up to 1,000 in a grid, and one job a core for submitit_local.
seeds: null               # How many seeds each setting gets, counting up from `seed`. null means one, or the
                          # seeds that you list as seed=A,B,C.
objective: final/return_mean  # The logged metric that ranks the settings, by its last value, averaged over
                              # seeds. A setting is ranked only if every seed gave a number. If the first job
                              # to finish lacks the metric, the sweep stops, unless agents or environments
                              # vary. With env=none the default is final/estimated_value, or without rewards
                              # the lowest final/action_error.
direction: maximise       # Whether a higher or a lower objective is better.
leaders: 0                # How many of the best settings run again on fresh seeds before a winner is named.
prune: false              # Whether to stop hopeless settings early. A setting's first seed runs alone, and
                          # its other seeds run only if that one finishes. The curve that is judged is the
                          # objective's, or `eval/NAME` for `final/NAME`.
prune_after: 0.2          # The share of its budget that a job uses before it can be pruned.
prune_below: 0.5          # A job is pruned if its best score so far is below this quantile of the finished
                          # settings' first seeds at the same point. If three or more settings, and at least
                          # sweep.leaders, tie for the best score, a job that is not above their curves is
                          # also pruned from half way on, since one more tie would change nothing.
prune_warmup: 3           # How many settings must finish on an environment before any is pruned there.
