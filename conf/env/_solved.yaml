# These keys say when a task counts as solved.
# A run logs that moment as `solved/step` and `solved/episode`. For sweeps it logs `final/solved`,
# `final/steps_to_solve` and `final/episodes_to_solve`, where an unsolved run counts all that it used.
solved:
  by: mean                # With mean, the episodes' mean return must reach the goal. With each, every
                          # episode's return must. With policy, in a small world, the greedy policy's exact
                          # value must be within the gap after each episode.
  episodes: 100           # How many of the latest training episodes are judged.
  goal: null              # The return to reach. With null, nothing is judged.
  gap: 0.0                # How far the policy's exact value may fall short of the best value.
