"""The grading paper's study."""
