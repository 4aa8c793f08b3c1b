"""Find each frontal knee on a film, tell its side, and cut it out for grading."""
