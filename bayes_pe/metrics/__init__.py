"""What a vote is scored by: a class for each score. Defining one lets `Metric.parse` find it."""

from bayes_pe.metrics import confusion, probability, recalls, stability

__all__ = ["confusion", "probability", "recalls", "stability"]
