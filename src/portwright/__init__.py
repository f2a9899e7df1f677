"""Verified ports of scientific code to parallel hardware."""
