"""Predictions as users ask for them: frames, intervals, scores and doses."""
