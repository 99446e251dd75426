"""Holds the checker's public import path. The family is in `training.families.linear`."""
