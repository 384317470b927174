"""Training: the prior on crystal structures, and the fit to solution data."""
