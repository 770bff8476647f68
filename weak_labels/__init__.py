"""Labels the pages of LaTeX papers. `paper.label_paper` is the whole stage for one paper."""
