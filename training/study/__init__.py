"""Compares SCARF with other models, and with itself less each step, on unreliable data."""
