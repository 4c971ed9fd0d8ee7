"""The ways to watch a run: its copy in MLflow, its progress, its plots and its video."""
