# Remember a cue until it is asked for.
# The first observation shows a cue, and naming it after the delay pays 1.
defaults: [gym, _self_]
id: rlrun/Cue-v0
options:
  delay: 20               # Steps from the cue to the question.
  cues: 2                 # How many different cues there are.
