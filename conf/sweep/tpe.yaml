# Like random at first; then settings near those that did well (Optuna's TPE).
defaults: [random, _self_]
method: tpe
