# MountainCar that pays 1 at the flag, and nothing before.
# An episode lasts up to 1,000 steps. Its states are continuous, so it has no exact values.
defaults: [gym, _self_]
id: rlrun/MountainCarSparse-v0
solved: {by: each, goal: 1, episodes: 10}
