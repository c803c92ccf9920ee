"""Covariances that hold when the variance function is wrong, or rows are clustered or sampled unequally."""
