"""The descriptive first table of a paper: each column summarized in groups of rows."""
