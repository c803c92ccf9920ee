"""Tests, intervals, contrasts and the choice of terms, from an estimate."""
