"""One entry point for each job, and the `pagefork` command. Slow imports wait until a command runs."""
