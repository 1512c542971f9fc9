"""The Python interface. Each command is one call of it."""
