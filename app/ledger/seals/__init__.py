"""A hash chain over the rows of the ledger, which shows whether history was altered."""
