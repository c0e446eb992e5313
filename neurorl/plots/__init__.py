"""Plots of plain tables. Each takes `ax=None` and returns its axes."""
