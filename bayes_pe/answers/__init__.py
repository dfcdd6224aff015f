"""Answers as codes and probabilities, and who wins a vote among them."""
