"""A lender's own model: reading its file, and proving that it was read rightly."""
