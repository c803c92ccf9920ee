"""What may be added to a deviance."""
