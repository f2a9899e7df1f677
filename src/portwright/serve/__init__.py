"""Portwright as a service to other programs."""
