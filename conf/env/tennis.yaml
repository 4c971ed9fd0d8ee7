# Two players keep a ball going over a net.
# The task is Unity's Tennis, but the physics is our own, so scores cannot be compared with Unity's. Each
# player sees the position and velocity of its racket and of the ball, and has two actions from -1 to 1: move
# and jump. Sending the ball over the net pays 0.1. A fault costs 0.01 and ends the episode. The score is the
# better player's return, and agent=scripted scores the perfect 2.6.
defaults: [_solved, _self_]
_target_: rlrun.envs.builtin.tennis.TennisSpec
num_envs: 1               # How many courts are played side by side.
max_episode_steps: 1000   # Steps after which an episode is cut.
frame_stack: 3            # How many of the latest observations are shown together.
solved: {goal: 0.5}
