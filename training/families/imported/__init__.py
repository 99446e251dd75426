"""A lender's own model, which enters the usual pipeline already fitted."""
