"""Kernels, the structs that they share with Python, and their cache. It knows no reinforcement learning."""
