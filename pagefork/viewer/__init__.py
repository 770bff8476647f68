"""One page of HTML that shows labels or parses: as a file that opens offline, and as the service's front page."""
