"""The hierarchical posterior by Markov chain Monte Carlo, behind `sample`."""
