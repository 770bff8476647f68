"""DocParser's hierarchy: from boxes to a tree with a reading order, and from a table's rows and columns to cells."""
