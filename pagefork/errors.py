"""Errors whose message is written for the user."""


class PageforkError(Exception):
    """A fault in the input, the settings or the machine. The message names the cause."""


class TooLargeError(PageforkError):
    """An input is past one of the stated limits."""


def require_version(what: object, found: object, readable: int | str) -> None:
    """Refuses a stored format that this pagefork does not know."""
    if found != readable:
        raise PageforkError(f"{what} has format version {found}; this pagefork reads {readable}")
