"""Networks and optimisers, on two engines that take the same steps: compiled, and PyTorch."""
