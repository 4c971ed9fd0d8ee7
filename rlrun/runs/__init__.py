"""The record: folders, checkpoints, finding runs, and every migration."""
