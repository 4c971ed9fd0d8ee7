# Population-based training: the worst runs keep being replaced by varied copies of the best.
# Members start from random settings, on seeds that count up from `seed`. Only the keys that train.changes
# allows keep changing. Other keys of the agent, network, schedules and exploration are drawn once and
# inherited. The agent, the task and the budget cannot vary. The result is the same with any number of
# workers, on any launcher, and across a resume.
defaults: [random, _self_]
method: pbt
trials: null
leaders: 0
prune: false
population: 8             # How many members train at a time.
generations: 10           # The budget is split into this many equal parts, and the members are compared after
                          # each part.
replace: 0.25             # The share of the members that is replaced in each generation, by copies of the
                          # same share at the top. Members that have failed are replaced too.
perturb: 0.2              # How far a copy's value moves, as a share of its interval; a choice moves to a
                          # neighbour.
resample: 0.25            # The chance that a copy's value is drawn anew instead.
