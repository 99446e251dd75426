"""A lender's knock-out rules and required fields."""
