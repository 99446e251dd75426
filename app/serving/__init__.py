"""From a parsed request to a recorded decision."""
