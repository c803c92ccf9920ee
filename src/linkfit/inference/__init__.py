"""Everything that is computed from a solution: errors, tests, intervals and predictions."""
