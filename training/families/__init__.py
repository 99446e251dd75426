"""Fits each model family, and puts calibration and a certified policy round it."""
