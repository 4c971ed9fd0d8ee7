# Takes the action whose E-value count lags most behind the share that softmax would give it.
defaults: [evalue, _self_]
use: lll
