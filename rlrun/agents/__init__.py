"""The learning algorithms, one file each, and the components that they share."""
