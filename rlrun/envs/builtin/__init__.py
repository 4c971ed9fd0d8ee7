"""Our own games and tasks as environments."""

# These name a file or a RUN, which is text whatever it looks like. They can also be lists.
PATH_KEYS = ("env.options.map", "env.options.first", "env.options.second")
