"""What a run leaves behind and shows: its folder, MLflow, progress, images and video."""
