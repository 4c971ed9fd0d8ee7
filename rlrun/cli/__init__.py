"""The command line. Each command has its own module, which imports heavy libraries only when it runs."""
