"""Files as bytes, spans, edits, errors and options."""
