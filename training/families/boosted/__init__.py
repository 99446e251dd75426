"""Gradient-boosted trees: LightGBM grows them, and they are packed to be served without it."""
