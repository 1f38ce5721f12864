"""The built-in agent, which works by writing Python."""
