"""A model's ports: asked for, judged in the sandbox, repaired and optimised."""
