"""Layers of values, each with its origin, and typed settings. It builds nothing, and imports no agent."""
