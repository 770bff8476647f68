"""Prints documents as tagged PDFs, whose tags then label their pages.

`look` draws a style by seed. `document` writes a user's parts in it as HTML, and `invented` makes up whole pages.
`chromium` prints either, and `variant` labels the result.
"""
