"""Train the network that finds knees."""
