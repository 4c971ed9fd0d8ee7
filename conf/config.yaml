# These keys apply to every run.
# A config is merged from this file, a file of each group below, any preset, and what you type.
defaults:
  - _self_
  - _curves@schedule
  - env: flappybird
  - agent: dqn
  - network: mlp          # images get cnn instead
  - explore: epsilon      # how DQN and the tabular agents explore; a preset may name another
  - preset@_global_: null # preset/<agent>_<env>.yaml is taken by itself, where there is one
  - schedule: null
  - sweep: grid           # how `-m` chooses its jobs

seed: 0                   # The seed of every random stream in training.
device: auto              # Where PyTorch computes: auto, cpu, cuda, cuda:N or mps. A run on a GPU may not
                          # repeat to the bit.
threads: null             # The number of CPU threads. With null, the compiled engine takes up to 4, and
                          # PyTorch takes 1, or every core for convolutions.
output_dir: outputs       # The folder for runs and for the MLflow store.
name: null                # The run's name in MLflow. With null, it is AGENT-ENV-seedSEED.
auto_defaults: true       # Whether a run with no preset takes the defaults in conf/kind, which learn in any
                          # units and suit the kind of observation and action.
callbacks: []             # A list of callbacks, each written as `{_target_: CLASS, ARGUMENT: VALUE}`.

train:
  steps: 500000           # The budget, in steps summed over all parallel environments. The environments step
                          # together, so a run can pass its budget by less than env.num_envs.
  episodes: null          # Stops the run after this many training episodes, unless the budget runs out first.
  stop_at_return: null    # Stops the run once its best checkpoint reaches this mean return. In self-play,
                          # that is the return against eval.opponent.
  stop_when_solved: false # Stops the run, or the current level, once env.solved is met.
  init_from: null         # A RUN whose best policy is the starting point for training.
  levels: []              # A curriculum: sets of env overrides, trained on in order, each for an equal share
                          # of the steps.
  changes: []             # Settings that change during the run, each written as `{step: 50000, agent.lr:
                          # 1e-4}` and logged as `settings/KEY`. These agent keys can change: lr, gamma, tau,
                          # n_step, gae_lambda, entropy_weight, value_weight, max_grad_norm, batch_size,
                          # epochs, gradient_steps, target_every, noise_sigma, target_noise, and any number
                          # that your own agent adds and keeps reading from `self.settings`. So can
                          # explore.weight, and a schedule's start, end and length.

data:                     # These keys read recorded episodes.
  path: null              # A .csv, .tsv, .parquet or .npz file, a folder of them, or a local Minari dataset,
                          # with values in the environment's own units. The limit is 4 GB: a table's size on
                          # disk, and 8 bytes for each number that is read from it, or an .npz file or a
                          # dataset once it is unpacked.
  columns:                # These keys say which columns of a table hold what, in any case. auto takes the
                          # column that is named after the key, if there is one. null says that there is none.
    episode: auto         # The column that names each row's episode. Without one, an episode ends at a flag,
                          # or at the end of its file.
    obs: auto             # The list of the observation's columns, in the environment's order. auto takes
                          # those such as obs.0 or obs_speed. If each NAME also has a column next_NAME, that
                          # is where an episode's last step led.
    action: auto          # The list of the action's columns.
    reward: auto          # The column of rewards. Only cloning can do without.
    terminated: auto      # The column that flags the task's end. Other episodes end by a time limit.
    truncated: auto       # The column that flags a time limit.
    mask: auto            # The list of columns that flag the allowed actions, with one for each option.
  share: null             # For an agent that plays and has a replay, the share of each batch that is drawn
                          # from the data. null means a half. An offline agent's is 1.
  held_out: 0.1           # With env=none, the share of the episodes that are not learned from. They are
                          # evenly spaced through the data, and the same for every seed.
  sha256: null            # The hash of the episodes, which a run stores. Other data is then refused.

eval:
  episodes: 100           # The number of episodes in the final evaluation, and in `rlrun eval`.
  every: null             # Steps between the evaluations that choose the best checkpoint. Of two checkpoints
                          # that tie, the later wins. null means a tenth of the budget, and 0 means never.
  selection_episodes: null  # The number of episodes in each evaluation during training. null means 20, or
                            # more if selection_steps needs more; if eval.episodes is under 20, it means that
                            # number.
  selection_steps: null   # The fewest steps in each evaluation during training, so that rare losses show in
                          # short episodes. null means a tenth of the budget, but at most eval.every and
                          # 10,000; with a built-in preset it means 0.
  seed: 0                 # Each evaluation episode's seed comes from this number and the episode's index. So
                          # the first 10 of 100 episodes are the 10 that eval.episodes=10 plays.
  deterministic: true     # Whether evaluation takes the best action. With false it samples from the policy,
                          # and DQN is epsilon-greedy at its schedule's last value.
  fallback_cap: null      # The step limit of an evaluation episode, if the environment has none. null means
                          # 10,000. If an outside environment's episode reaches that, rlrun plays one episode
                          # of up to a million steps, at random or else with the policy. If that episode ends,
                          # evaluation restarts with a cap of twice its length, reported as `raised_cap`.
  held_out: []            # Sets of env overrides that the final evaluation also plays. The run must not train
                          # on them.
  opponent: random        # Who takes the other seats when a turn-based game is evaluated: random, or a RUN.
  random_opening: 0       # How many first moves of a turn-based game are random in evaluation, so that two
                          # greedy players do not repeat one game.

selfplay:                 # These keys set up self-play.
  snapshot_every: null    # Steps between snapshots of the policy, which are rated and join the pool of
                          # opponents. The pool starts with the untrained policy. null means a tenth of the
                          # budget, and 0 means never.
  pool_size: 10           # How many of the latest snapshots the pool keeps.
  latest_share: 0.5       # The share of training games that are played against the current policy. The rest
                          # are against the pool.
  random_moves: 0.1       # The chance that an opponent's move is random. Raise it so that the agent meets
                          # rare positions.
  games: 100              # The number of games in each match against the pool, which rates a snapshot or
                          # chooses the best checkpoint. With 100 games, an Elo rating is uncertain by about
                          # 35.

checkpoint:
  every: null             # Steps between checkpoints. null means a tenth of the budget, and 0 means only at
                          # the end. With null, a run whose replay is above 10 MB saves its state for
                          # resuming at most every 10 seconds, and whenever it is stopped.
  keep: 3                 # How many periodic checkpoints to keep, besides the best and the last.
  best_by: eval           # What chooses the best checkpoint. With eval, the evaluations do. With training, it
                          # is the record of `train/recent_return`, checked every 100 steps once the window is
                          # full; if the window never fills, the last checkpoint is the best.
  window: 100             # How many of the latest training episodes `train/recent_return` averages.

tracking:
  uri: null               # The address of the MLflow store. null means MLFLOW_TRACKING_URI, or else a SQLite
                          # file in output_dir.
  experiment: rlrun       # The name of the MLflow experiment. If that experiment has been deleted, NAME-2 is
                          # used.
  every: null             # Steps between points on the curves. null gives 200 points.
  video_frames: 450       # The most frames in the video of the best policy, or 0 for no video. Unless you set
                          # this key, a sweep films only each setting's first seed, and a search only its
                          # final stage.
  trajectories: false     # Whether to save the first 1 GB of training's transitions as trajectories.npz.
  tags: {}                # Your own MLflow tags, typed as tracking.tags.NAME=TEXT. `--where tags.NAME=TEXT`
                          # finds the runs again.
  note: null              # Text for the top of the run's description in MLflow.

hydra:
  job:
    name: rlrun
