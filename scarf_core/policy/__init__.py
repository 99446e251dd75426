"""Policies: from probabilities and costs to an action."""
