"""Layers of config values, each with its origin, and typed settings.

Nothing here builds or imports an agent.
"""
