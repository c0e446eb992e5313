"""The questions that users ask. Each public call shares a file with its result."""
