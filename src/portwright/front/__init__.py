"""Source text to the tree: the only users of the parsers."""
