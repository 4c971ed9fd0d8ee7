"""Stored runs: their folders and checkpoints, how they are found, and migrations from old formats."""
