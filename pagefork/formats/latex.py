"""The LaTeX in a block's content."""

import re

# Mathematics between dollar signs, with the LaTeX as its group. A dollar sign that is printed is written `\$`.
INLINE_MATH = re.compile(r"(?<!\\)\$(.+?)(?<!\\)\$", re.DOTALL)
COMMAND = re.compile(r"\\[A-Za-z]+")
