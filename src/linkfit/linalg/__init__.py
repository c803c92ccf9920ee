"""Blocks of rows, their products and factorizations, and the judging of rank. It knows nothing of models."""
