"""Labels the pages of a tagged PDF from its own structure tree."""
