"""Effects, aliases, dependences and liveness: a verdict for each loop."""
