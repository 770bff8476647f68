"""Many files in, and results out that a rerun resumes from."""
