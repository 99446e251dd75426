"""Turns a study's results into tables, plots and a summary."""
