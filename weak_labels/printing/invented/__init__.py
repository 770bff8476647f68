"""Makes up whole documents, so that a corpus needs no input. They mean nothing, but have the shapes of real ones."""
