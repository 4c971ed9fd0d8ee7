"""Our own games and tasks as environments."""

# These name a file or a RUN, which may hold spaces, commas or "=". They can also be lists.
PATH_KEYS = ("env.options.map", "env.options.first", "env.options.second")
