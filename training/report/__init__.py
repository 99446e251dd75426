"""The validation report: one self-contained page for a version."""
