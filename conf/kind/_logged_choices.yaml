# For IQL with discrete actions. A better choice wins only once its weight makes up for being the rarer one.
agent: {beta: 1.5}
