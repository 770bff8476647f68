"""A dataset from a user's own files, and the labels that they already have for them."""
