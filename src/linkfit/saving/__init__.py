"""The saved form of a fit: versioned JSON that holds no rows, and that can run no code."""
