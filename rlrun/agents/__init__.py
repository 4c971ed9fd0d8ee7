"""The algorithms, a file each, and the parts that they share."""
