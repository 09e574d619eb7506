"""Bounds on the true error of a trained model, from its training data alone."""
