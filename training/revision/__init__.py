"""A new version with the same model, and other rules, cut-offs, costs, limits or texts."""
