"""Models with a part for the zeros or for the dispersion, and the families whose precision is a parameter."""
