"""Why an application was declined or referred, in the lender's own features."""
