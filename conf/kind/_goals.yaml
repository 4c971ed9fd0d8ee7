# A goal that was reached later says little about the steps between, so returns take one step. Goals are near.
agent: {n_step: 1, gamma: 0.95, replay: {capacity: 1000000}}
