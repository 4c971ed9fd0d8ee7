# A Hydra launcher gets this config for each job of a sweep. It says where the job's own config is.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
folder: null              # the sweep's folder
number: null              # the job's number
hydra:
  output_subdir: null
  job:
    name: rlrun
    chdir: false
