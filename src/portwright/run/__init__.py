"""Toolchains, processes and builds: the only place that starts a process."""
