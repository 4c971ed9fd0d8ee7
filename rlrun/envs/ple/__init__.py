"""Games that run on the original PyGame Learning Environment."""
