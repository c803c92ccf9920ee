"""Random effects: variances that maximize a marginal likelihood, with the effects integrated out."""
