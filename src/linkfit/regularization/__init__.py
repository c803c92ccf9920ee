"""Ridge regression: the path of a penalty, and the choice of a point on it."""
