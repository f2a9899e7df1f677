"""Plants faults in a port, to learn whether the inputs would show a real one."""
