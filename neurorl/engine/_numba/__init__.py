"""Every use of numba's internals. Nothing here knows about learning."""
