"""Signed webhooks, which are sent from the audit log."""
