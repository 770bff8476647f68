"""Pages in, regions out: the branch scheduler, the engines under it, and the Ray Serve app over it."""
