"""Arrays, estimators and probabilities, checked and made into the columns of `Votes`."""
