"""Sets users' own documents in LaTeX, in many styles, so that the labeller can label them.

`documents` finds and packs them, `pandoc` reads one, and `parts` makes paragraphs, tables and pictures of it. A `style`
arranges those, with whatever it has `invented`, and `variant` compiles and labels the result.
"""
