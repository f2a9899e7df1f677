"""What to do with each region, and the one legality check."""
