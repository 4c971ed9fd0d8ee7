# Any Gymnasium environment: env=gym env.id=ID, or env.factory=module:function.
defaults: [_solved, _self_]
_target_: rlrun.envs.gym.spec.GymSpec
id: null                  # A registered id, or module:Name-v0 to import a module first. Ids of ALE, MiniGrid,
                          # MinAtar and MuJoCo need their extras.
factory: null             # A function or a class that makes the environment, as module:name. Use it in place
                          # of an id.
num_envs: 8               # How many environments are played side by side, up to 4,096.
max_episode_steps: null   # Steps after which an episode is cut, in place of the registered limit. It cannot
                          # be longer than a TimeLimit that a factory or a wrapper adds. With null, an
                          # environment that you change in `eval` or `rerun` brings its own limit.
frame_skip: 1             # How many times a step repeats its action. A repeat ends early if the mask forbids
                          # the action, and the time limit then counts frames.
frame_stack: null         # How many of the latest observations are shown together. null means 1.
vectorised: true          # Whether to train on the environment's own vector version, in any autoreset mode. A
                          # step spent on a reset is neither counted nor learned from. Wrappers, masks and
                          # env.copy_option turn this off. Evaluation always uses single environments, so that
                          # each episode has its own seed.
compiled: true            # Whether to train on the built-in compiled version of CartPole-v1 or a MinAtar
                          # game, if it has no options. Scores still come from the original. In MinAtar's
                          # package, a sticky action can outlast a reset.
workers: 0                # How many processes step the environments. With 0, the run's own process does. The
                          # result is the same to the bit.
wrappers: []              # A list of wrappers, innermost first. Each is a dotted name, or `{_target_: CLASS,
                          # ARGUMENT: VALUE}`.
mask: auto                # With auto, the agent keeps to any action mask that is found before the run. Use
                          # info for a mask that appears in `info` only later; steps without a mask then allow
                          # every action. off ignores masks.
read_as: auto             # How the observation is read: pixels, grid or vector, or a section with one of
                          # those for each key. auto takes a Box from 0 to 255 for pixels if its sides are 28
                          # or more, or its first values reach 32. It takes any other Box with sides of 5 or
                          # more for a grid, except a small table of floats. flat reads one array, with all
                          # bytes as pixels. state gives a tabular agent a Discrete observation as its number,
                          # in place of a one-hot vector, and is their default above 1,000 states.
channels: auto            # Where an image has its channels: first or last, or a section with one of those for
                          # each key. auto takes the axis that differs from the other two, or else the shorter
                          # end.
omit: []                  # The keys of the observation to leave out. MiniGrid's mission is always left out.
critic_only: []           # The keys of the observation that critics read and the policy does not. A loaded or
                          # exported policy does not need them. An agent with no critic never sees them.
max_set_size: null        # The most things in a set, which is a Sequence, in training and evaluation. A larger
                          # set stops the run. null takes twice the most in 500 random steps, and at least 16.
precision: null           # With float64, wide numbers are centred before they are rounded to float32, and an
                          # exported model takes float64. null chooses float64 where rounding would lose an
                          # observation's changes.
act_as: auto              # With flat, the agent makes one choice among all combinations, and treats a Box of
                          # integers as numbers.
scale_actions: false      # Whether the agent's actions run from -1 to 1 wherever they have two bounds, and
                          # are stretched to those bounds.
action_bounds: null       # Narrower bounds for the actions that are numbers, as [LOW, HIGH]. Each is one
                          # number, or a list with one for each. A policy from env=none brings its own, and an
                          # offline agent takes the data's range where an action has no bound.
rounding: nearest         # How the agent's numbers become a Box of integers. A Box with over 256 values in an
                          # entry is always learned as numbers.
infinite_from: null       # An action's bound counts as no bound from this size on. With null, that holds for
                          # 1e18 or more, a power of ten from 1e9, and the end of a 32- or 64-bit integer
                          # type.
copy_option: null         # The name of an option that gives each live copy its own whole number, as for a
                          # port or a file. The numbers count up from that option's value, or from 0. They are
                          # locked in your user's state folder, so a cluster's jobs are kept apart only if
                          # they share that folder.
options: {}               # The arguments of the environment's constructor, or of the factory.
