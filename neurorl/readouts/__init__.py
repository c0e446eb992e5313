"""How a learner's outputs are related to a recorded signal."""
