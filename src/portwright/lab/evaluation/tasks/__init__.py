"""The built-in tasks, and the files that they are made from."""
