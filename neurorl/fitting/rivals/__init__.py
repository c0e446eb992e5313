"""Models without a learner, one a file. They always compete, since on real data they often win."""
