"""What each block says: words from the page, and mathematics from the source."""
