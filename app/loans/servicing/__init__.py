"""What servicing rows say of loans, and the outcomes that follow from them."""
