"""Where experience is kept: replay for off-policy agents, rollouts and episodes for on-policy ones."""
