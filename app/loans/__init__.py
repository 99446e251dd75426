"""What the ledger's rows mean. Whatever counts loans asks here, so that all the counts agree."""
