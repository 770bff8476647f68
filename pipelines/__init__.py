"""One entry point a job, and the `pagefork` command. They import what is slow only when they run."""
