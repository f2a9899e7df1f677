"""What the device targets share: putting code around statements, and tests that sections are apart."""
