"""Make a COHORT from a study's files, or from a user's own visits."""
