# The steps that led to a goal were aimed at another, so returns are short. Goals are usually near.
agent: {n_step: 1, gamma: 0.98, replay: {capacity: 1000000}}
