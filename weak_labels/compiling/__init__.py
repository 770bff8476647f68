"""Compiles a paper into a PDF in which TeX has marked which part of the paper each piece of ink belongs to."""
