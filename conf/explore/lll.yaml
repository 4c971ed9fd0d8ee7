# By E-values, the action that lags most behind what softmax would give it.
defaults: [evalue, _self_]
use: lll
