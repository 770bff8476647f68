"""Decodes one page from an engine's streams of tokens: the trunk, its branches, loop detection and repairs."""
