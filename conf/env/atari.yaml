# An Atari game. It needs the extra `atari`.
defaults: [_solved, _self_]
_target_: rlrun.envs.emulators.atari.AtariSpec
id: pong                  # the game, as space_invaders or ALE/SpaceInvaders-v5
num_envs: 8               # games played side by side
max_episode_steps: null   # steps after which an episode is cut; null is half an hour of play
frame_skip: 4             # frames in a step, which shows the brighter of its last two
frame_stack: 4            # latest observations shown together
size: 84                  # side of the grey square that the screen is resized to
noop_max: 30              # most frames that an episode waits at its start
sticky: null              # chance that a frame repeats the last one's action; null is 0.25, or 0 for a -v4 id
full_actions: false       # all 18 actions, and not only those that the game uses
