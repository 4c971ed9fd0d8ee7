"""Arguments in, text or JSON out. A module for each command, which imports its heavy parts only to run."""
