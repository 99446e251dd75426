"""Chooses the cheapest policy that can be proved to hold the limits."""
