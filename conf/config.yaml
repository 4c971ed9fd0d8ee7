# Later entries win over earlier ones, and what is typed on the command line wins over them all.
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

seed: 0                   # every random stream of training comes from this
device: auto              # auto, cpu, cuda, cuda:N or mps
threads: null             # null is up to 4 cores on the compiled engine; on PyTorch 1, or every core for convolutions
output_dir: outputs       # where runs and the MLflow store go
name: null                # the run's name in MLflow; null is <agent>-<env>-seed<seed>
auto_defaults: true       # with no preset, start from values that learn in any units, and that suit the kind of observation and action
callbacks: []             # each as {_target_: CLASS, ...arguments}, such as rlrun.StopOnNoImprovement

train:
  steps: 500000           # the budget, in steps summed over all parallel environments
  episodes: null          # stop after this many training episodes, if the steps last
  stop_at_return: null    # stop once an evaluation's mean return reaches this
  stop_when_solved: false # stop once env.solved is met
  init_from: null         # a RUN whose policy training starts from
  levels: []              # sets of env overrides, trained on in order with even shares of the steps
  changes: []             # settings that change during the run, each as {step: 50000, agent.lr: 1e-4}

eval:
  episodes: 100           # episodes in the final evaluation, and in `rlrun eval`
  every: null             # steps between evaluations that choose the best checkpoint; null is a tenth of the budget, 0 never
  selection_episodes: null  # episodes in each of those; null is 20 or enough for selection_steps, but eval.episodes if that is under 20
  selection_steps: null   # steps that those episodes make at least; null is a tenth of the budget, up to eval.every and 10000, or with one of our presets 0
  seed: 0                 # with an episode's index, gives that episode's seed
  deterministic: true     # take the best action; false samples from the policy
  fallback_cap: null      # steps at which an episode is cut if the environment has no limit; null is 10000, or room for an outside one's own end
  held_out: []            # sets of env overrides that are never trained on, and that the final evaluation also plays
  opponent: random        # in a turn-based game, who has the other seats: random, or a RUN
  random_opening: 0       # in a turn-based game, first moves that are random, so that greedy players' games differ

selfplay:                 # for turn-based games
  snapshot_every: null    # steps between snapshots, which are rated and join the pool; null is a tenth of the budget, 0 never
  pool_size: 10           # how many of the latest snapshots it keeps
  latest_share: 0.5       # share of games against the policy as it is now; the rest are against the pool
  random_moves: 0.1       # chance that an opponent's move is random, so that rare lines are met too
  games: 100              # in each match against the pool: to rate a snapshot, or to choose the best checkpoint

checkpoint:
  every: null             # steps between checkpoints; null is a tenth of the budget, 0 only at the end
  keep: 3                 # how many of those to keep, besides the best and the last
  best_by: eval           # what chooses the best: eval, or training: the mean return of the latest episodes
  window: 100             # how many episodes those are

tracking:
  uri: null               # MLflow's address; null is MLFLOW_TRACKING_URI, or else SQLite under output_dir
  experiment: rlrun       # the MLflow experiment
  every: null             # steps between points on the curves; null gives 200 points
  video_frames: 450       # longest video of the best policy; 0 for none
  trajectories: false     # save training's transitions, up to 1 GB, as trajectories.npz
  tags: {}                # MLflow tags of your own, as tracking.tags.NAME=TEXT; --where tags.NAME=TEXT finds them
  note: null              # text that heads the run's description in MLflow

hydra:
  job:
    name: rlrun
