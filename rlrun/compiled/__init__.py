"""The fast path: for plain MLPs on a CPU, a second form of each hot algorithm. Nothing here imports PyTorch.

Each form is a subclass of its definition in agents/, with a hand-worked gradient in place of autograd. The
tests hold the two to the same losses and steps.
"""
