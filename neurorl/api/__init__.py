"""The public calls, and the result objects that they return."""
