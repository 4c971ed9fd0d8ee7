# Remember a cue until it is asked for.
defaults: [gym, _self_]
id: rlrun/Cue-v0
options:
  delay: 20               # steps from the cue to the question
  cues: 2                 # how many there are to tell apart
