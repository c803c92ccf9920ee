"""From a formula and a table to row blocks: which rows are used, and how each is encoded."""
