"""PettingZoo's environments."""
