"""What the tables mean, and the wording of errors about them."""
