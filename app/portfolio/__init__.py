"""What the book did: the ledger by month, as one page. Only the command line loads this."""
