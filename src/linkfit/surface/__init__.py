"""Response surfaces: the quadratic form of a fit, and what follows from it."""
