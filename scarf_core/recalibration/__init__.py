"""Refits calibration and policy on new outcomes, keeping the family as it is."""
