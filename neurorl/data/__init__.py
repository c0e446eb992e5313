"""What tables mean: columns, labels, order, and their passage to steps and back."""
