"""What a user's program calls: the HTTP client, the options of a parse, and the document that it returns."""
