"""What shows a run: its copy in MLflow, progress, plots and video."""
