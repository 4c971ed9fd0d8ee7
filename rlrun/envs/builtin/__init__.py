"""Our own games and tasks as environments."""
