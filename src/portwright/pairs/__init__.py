"""Judges any port, whoever wrote it, against its original."""
