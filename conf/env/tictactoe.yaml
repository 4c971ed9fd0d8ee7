# Three in a row, by self-play.
defaults: [_solved, _self_]
_target_: rlrun.envs.builtin.boards.BoardSpec
board: tictactoe          # tictactoe or connect_four
num_envs: 128             # games played side by side
max_episode_steps: null   # moves after which a game is cut; null plays it out
