# A job for every combination of the values given.
method: grid              # grid, random, tpe or pbt
jobs: null                # jobs at once; null is the cores divided by a job's threads
seeds: null               # seeds for each setting, counting up from `seed`; null is 1, or those of seed=A,B,C
objective: final/return_mean  # the logged figure that settings are ranked by: its last value, averaged over seeds
direction: maximise       # maximise or minimise
leaders: 0                # best settings that are run again on fresh seeds before a winner is named
prune: false              # stop settings whose first seed's curve is hopeless
prune_after: 0.2          # share of a job's budget before it can be pruned
prune_below: 0.5          # hopeless is: its best so far is below this quantile of finished settings' at that point
prune_warmup: 3           # settings that must finish before any is pruned
