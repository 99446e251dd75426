"""From cells to numbers and dates."""
