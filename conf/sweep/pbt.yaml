# Population-based training: runs side by side, of which the worst keep being replaced by varied copies of the best.
defaults: [random, _self_]
method: pbt
trials: null
leaders: 0
prune: false
population: 8             # members that train at a time
generations: 10           # they are compared at the end of each of this many even parts of the budget
replace: 0.25             # share of the members that is replaced each time, by copies of the same share at the top
perturb: 0.2              # how far a copy's value moves, as a share of its interval; a choice moves to a neighbour
resample: 0.25            # chance that a copy's value is drawn anew instead
