"""LaTeX source in, labelled pages out. `paper.label_paper` is the whole stage for one paper."""
