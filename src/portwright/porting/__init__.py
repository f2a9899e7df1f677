"""The propose, verify, tune, keep loop."""
