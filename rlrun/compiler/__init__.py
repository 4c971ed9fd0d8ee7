"""Records a PyTorch function once, and replays it with a few fixed kernels. It knows no RL.

A `Program` (program.py) records its function (recording.py), while a watcher makes sure that it reads no
Python state that could change unseen (watcher.py). Each of PyTorch's operations has one rule (operations.py),
which lowers it to instructions (lowering.py, builder.py). Those are rewritten (rewrites.py) and laid out as
a tape (tape.py), which kernels replay (player.py). interpreter.py is what the kernels are tested against.

The other modules let Python and kernels share objects, and keep the machine code on disk.
"""
