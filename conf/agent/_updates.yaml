# An offline agent's budget counts updates, so this file changes a key outside the agent's section.
train:
  steps: 15000            # The number of updates.
