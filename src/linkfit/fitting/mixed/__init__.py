"""Models with random effects: their estimates, and how those are found."""
