"""One page, from streams of tokens to regions: the trunk, its branches, and what stops them when they loop."""
