"""Checks a page's labels against what the page prints. It knows nothing of TeX's marks or of the source."""
