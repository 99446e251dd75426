"""From a table of past loans to a model."""
