"""Choosing among a region's candidates, and the sizes in them, by measured time."""
