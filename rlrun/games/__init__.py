"""Our own simulators. Each is one file: its rules, then its drawing."""
