"""Many runs as one: grids and searches, pruning, launchers, and reports across seeds."""
