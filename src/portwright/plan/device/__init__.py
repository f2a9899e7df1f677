"""Which loops run on a device with its own memory, and when each array moves."""
