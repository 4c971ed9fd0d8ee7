"""Emulated games: Atari, Retro, Doom and Mario."""
