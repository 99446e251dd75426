"""The SCARF forest and boosted trees, blended."""
