"""Reads and writes the formats of other tools, and turns pages into Markdown and HTML."""
