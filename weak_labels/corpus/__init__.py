"""Which papers to label: finding them, choosing among them, and fetching them from arXiv."""
