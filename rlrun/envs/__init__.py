"""Batches of environments behind one interface: our games, and adapters for outside ones."""
