"""Finding the connectives in a text."""
