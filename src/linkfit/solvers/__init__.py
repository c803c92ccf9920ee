"""Minimize a penalized deviance. The solvers see rows only through sweeps, and know no formula or kind of model."""
