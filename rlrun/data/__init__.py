"""Recorded episodes: reading and writing their files, and turning them into an agent's replay."""
