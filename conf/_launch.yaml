# What a Hydra launcher is given for each job of a sweep: the path of a ticket, which holds the job's config.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
ticket: null
hydra:
  output_subdir: null
  job:
    name: rlrun
    chdir: false
