# Rock-paper-scissors against two opponents.
defaults: [_solved, _self_]
_target_: rlrun.envs.builtin.rps.RPSSpec
num_envs: 8               # tables played side by side
max_episode_steps: 1000   # rounds after which the history is forgotten
frame_stack: null         # latest observations shown together; null is 1
options:
  first: [0.1, 0.3, 0.6]  # uniform; the chances of rock, paper and scissors; or a RUN, whose policy plays
  second: [0.3, 0.3, 0.4] # any of those, or follower, which colludes with the first
  collusion: 0.5          # chance that a follower plays to lose to its master
