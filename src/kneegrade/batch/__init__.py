"""Runs over many files: worker processes or a cluster, a journal, and the table of results."""
