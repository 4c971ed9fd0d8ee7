"""docs/results.md: every preset's score."""
