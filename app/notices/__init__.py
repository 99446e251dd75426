"""The notices that declined applicants are owed."""
