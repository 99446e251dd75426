"""Speed and quality, each against a peer in the same run. See docs/reference/performance.md."""
