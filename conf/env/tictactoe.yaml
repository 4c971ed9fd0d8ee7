# Tic-tac-toe, learned by self-play.
# It has the rules, seats and observations of PettingZoo's classic/tictactoe-v3. A win pays 1 and costs the
# loser 1. A player sees a plane of its own marks, a plane of the other player's, and `action_mask`.
defaults: [_solved, _self_]
_target_: rlrun.envs.builtin.boards.BoardSpec
board: tictactoe          # Which game is played.
num_envs: 128             # How many games are played side by side.
max_episode_steps: null   # Moves after which a game is cut. null plays it out.
