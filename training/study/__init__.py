"""Compares SCARF with other models, and with its ablations, on unreliable data."""
