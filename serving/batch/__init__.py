"""Parses many files, and writes results from which a rerun resumes."""
