"""What is measured of a new version, while its table is at hand, for `scarf report`."""
