"""What underwriters work with: the queue, and each case as they may see it."""
