"""Plans to text. Nothing here decides legality."""
