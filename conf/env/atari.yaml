# An Atari game. It needs the extra `atari`.
# An episode is a whole game, and losing a life is not signalled. It begins by pressing fire, if the game has
# that action. The games run in ale-py's vector environment.
defaults: [_solved, _self_]
_target_: rlrun.envs.emulators.atari.AtariSpec
id: pong                  # The game, as space_invaders or ALE/SpaceInvaders-v5.
num_envs: 8               # How many games are played side by side, up to 1,024.
max_episode_steps: null   # Steps after which an episode is cut. null means half an hour of play.
frame_skip: 4             # The frames in a step. The agent sees the brighter of the last two frames.
frame_stack: 4            # How many of the latest observations are shown together.
size: 84                  # The side of the grey square that the screen is resized to.
noop_max: 30              # The most frames that an episode waits at its start.
sticky: null              # The chance that a frame repeats the last one's action. null means 0.25, or 0 for a
                          # -v4 id.
full_actions: false       # Whether to offer all 18 actions, and not only the actions that the game uses.
