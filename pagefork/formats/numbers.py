"""How the numbers of pages and equations, and amounts of money, are printed."""

import re

_ROMAN = "(?=[ivxl])(?:xc|xl|l?x{0,3})(?:ix|iv|v?i{0,3})"
BARE_PAGE_NUMBER = re.compile(rf"(?i)[-–—(\[|·• ]*(?:[0-9]{{1,4}}|{_ROMAN})[-–—)\]|·• ]*")
# Such as `Page 3`, `p. 3 of 7` or `3/7`.
NAMED_PAGE_NUMBER = re.compile(
    r"(?i)\b(?:page|p\.|seite|p[aá]gina) ?\d{1,4}(?: ?(?:of|von|de|di|sur|/) ?\d{1,4})?\b"
    r"|(?<![\w/.])\d{1,3}(?: of | ?/ ?)\d{1,3}(?![\w/])"
)
AMOUNT = re.compile(
    r"(?i)\d[.,]\d\d(?![.,/:]?\d)|[$€£¥₹] ?\d|\d ?([$€£¥₹]|(pounds?|euros?|dollars?|EUR|USD|GBP)\b)"
    r"|\b(total|amount due|balance due)\b\D{0,20}(\d|$)"
)
FORMULA_NUMBER = re.compile(r"\((?:[A-Z]+[.-]?)?\d{1,3}(?:[.-]\d{1,3})*[a-z]?\)")
