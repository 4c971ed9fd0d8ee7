"""Exploration strategies, for agents that learn the values of actions: the `explore` group."""
