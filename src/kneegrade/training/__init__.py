"""Fit networks. The only package that imports torch; it needs the `train` extra."""
