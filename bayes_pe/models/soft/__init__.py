"""The mean of the members' probabilities."""
