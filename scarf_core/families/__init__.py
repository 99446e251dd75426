"""Model families: what turns encoded rows into raw class probabilities."""
