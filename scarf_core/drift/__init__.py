"""Compares recent applications with those that a model was tuned on."""
