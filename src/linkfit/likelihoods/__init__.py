"""A file for each kind of model: the only code that knows which kind this is."""
