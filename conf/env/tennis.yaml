# Two players keep a ball going over a net.
defaults: [_solved, _self_]
_target_: rlrun.envs.builtin.tennis.TennisSpec
num_envs: 1               # courts played side by side
max_episode_steps: 1000   # steps after which an episode is cut
frame_stack: 3            # latest observations shown together
solved: {goal: 0.5}
