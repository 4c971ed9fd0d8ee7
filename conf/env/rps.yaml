# Rock-paper-scissors against two opponents.
# A player gets a point when its move beats another's. The learner sees each opponent's shares of the three
# moves, over the episode and over the last 10 rounds. Ten random rounds fill that window before an episode.
# The metrics are `points`, `first_points` and `second_points` for each round, and the learner's shares of
# `rock`, `paper` and `scissors`. Against the default opponents, rock is best and earns 0.76 a round.
defaults: [_solved, _self_]
_target_: rlrun.envs.builtin.rps.RPSSpec
num_envs: 8               # How many tables are played side by side.
max_episode_steps: 1000   # Rounds after which the history is forgotten.
frame_stack: null         # How many of the latest observations are shown together. null means 1.
options:
  first: [0.1, 0.3, 0.6]  # The first opponent: uniform, a list of the chances of rock, paper and scissors, or
                          # a RUN whose best policy plays.
  second: [0.3, 0.3, 0.4] # The second opponent, written like the first. It can also be follower, which
                          # colludes with the first.
  collusion: 0.5          # The chance that a follower plays the move that loses to the first opponent's.
