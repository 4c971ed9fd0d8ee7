# No simulator: the spaces come from data.path, and the policy is judged on episodes that were held out.
_target_: rlrun.data.no_env.NoEnvSpec
action_bounds: null       # The bounds of the actions that are numbers, as [LOW, HIGH]. Each is one number, or
                          # a list with one for each. null takes the data's own spaces, or else its range.
whole_actions: choices    # How a table's action is read if it holds only whole numbers, with at most 256
                          # values from the lowest to the highest: as choices, or as numbers.
frame_stack: null         # How many of the latest observations are shown together. null means 1.
precision: null           # See the key of env=gym.
scale_actions: true       # The agent's actions always run from -1 to 1, and are stretched to their bounds.
