"""From coded rows to scaled columns, and how unusual a row is."""
