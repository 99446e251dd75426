"""The models that a study compares, and the rules by which they decide."""
