# Frequent updates, since an outside environment's steps are dear.
agent:
  update_every: 4
  dueling: true
