"""What a vote is scored by: a class for each score."""
