"""Run a learner at known parameters: by itself, or through an animal's trials."""
