"""Scores for any parser: layout, text, structure and tables, as the field defines them."""
