"""The headers that ports carry."""
