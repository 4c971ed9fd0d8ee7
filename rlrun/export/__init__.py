"""Policies that work without rlrun: ONNX files, and models in MLflow's registry."""
