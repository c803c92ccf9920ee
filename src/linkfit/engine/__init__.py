"""The solver. It sees rows only through sweeps, and knows nothing of formulas or labels."""
