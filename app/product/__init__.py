"""One product: its store, ledger, champion, queue and monitor."""
