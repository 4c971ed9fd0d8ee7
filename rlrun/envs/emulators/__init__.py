"""Atari, Retro, Doom and Mario."""
