"""Fits the SCARF forest: sensitivities, the transform, augmentation and tuning."""
