"""A formula's LaTeX: how it is spelled, what shape it prints, and which formula of the source is the printed one."""
