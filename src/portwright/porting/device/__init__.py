"""Ports to a device with its own memory: plan, write, verify, and withdraw the kernels that fail."""
