"""Networks, distributions and optimisers in PyTorch, and the settings that describe them."""
