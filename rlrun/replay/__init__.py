"""Storage for experience: replay for off-policy agents, rollouts and episodes for on-policy ones."""
