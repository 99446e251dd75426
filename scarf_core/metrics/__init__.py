"""Measures decisions against what really happened."""
