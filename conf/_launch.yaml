# What a Hydra launcher is given for each job of a sweep: where to find its spec, which holds its config.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
folder: null              # the sweep's
number: null              # the job's
hydra:
  output_subdir: null
  job:
    name: rlrun
    chdir: false
