"""Errors whose message is written for the user."""


class PageforkError(Exception):
    """A fault in the input, the settings or the machine. The message names the cause."""


class TooLargeError(PageforkError):
    """An input is past one of the stated limits."""
