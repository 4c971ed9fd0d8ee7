"""What a run leaves behind and shows: its folder, MLflow, progress, pictures and video."""
