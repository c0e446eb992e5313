"""Fitting learners to choices and signals, and scoring them on held-out data."""
