"""Whether a model is adequate, which rows are odd, and whether collinearity hurts."""
