"""From a formula and a table to blocks of the model matrix: which rows are used, and how each is encoded."""
