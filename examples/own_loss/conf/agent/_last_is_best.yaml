# The checkpoint with the best return is likely to be one that breaks the limit, so only the last is scored.
eval: {every: 0}
