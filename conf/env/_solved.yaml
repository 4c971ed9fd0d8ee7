# When a task counts as solved.
solved:
  by: mean                # mean, or each: returns reach `goal`; policy: a small world's greedy policy is the best
  episodes: 100           # the latest training episodes that are judged
  goal: null              # for mean and each; null judges nothing
  gap: 0.0                # for policy: how far its exact value may fall short of the best
