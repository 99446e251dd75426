"""The durable record of decisions and their outcomes, on SQLite or PostgreSQL."""
