"""Linear and generalized linear models from R formulas, with R's numbers."""
