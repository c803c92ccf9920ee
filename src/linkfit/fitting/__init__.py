"""A model's specification and its estimate: fit, predict and refit."""
