"""The typed tree that every language is read into."""
