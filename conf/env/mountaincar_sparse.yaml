# MountainCar that pays 1 at the flag, and nothing before.
defaults: [gym, _self_]
id: rlrun/MountainCarSparse-v0
solved: {by: each, goal: 1, episodes: 10}
