"""Calls two functions, in any two languages, with the same arguments."""
