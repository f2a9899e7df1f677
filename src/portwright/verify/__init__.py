"""Runs a port against its original."""
