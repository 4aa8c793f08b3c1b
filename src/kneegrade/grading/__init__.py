"""Grade one joint crop."""
