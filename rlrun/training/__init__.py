"""The one training loop, evaluation, and checkpoints."""
