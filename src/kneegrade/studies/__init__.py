"""Each paper's experiments, as one resumable command with one report."""
