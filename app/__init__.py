"""The decision service, its client and the `scarf` command."""
