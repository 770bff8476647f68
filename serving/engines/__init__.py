"""Engines give greedy streams of tokens for a page: in this process, or in vLLM."""
