"""`port --to cpu`."""
