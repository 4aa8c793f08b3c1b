"""The prognosis paper's study."""
