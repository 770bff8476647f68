"""Training DocParser's detector."""
