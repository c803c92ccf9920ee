"""Designs for experiments."""
