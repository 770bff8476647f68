"""Reads users' PDFs and images: finds the files, and gives each page's pixels, text layer and ink."""
