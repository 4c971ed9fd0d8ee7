"""What a run's own figures, or a short look at an environment, show to be wrong."""
