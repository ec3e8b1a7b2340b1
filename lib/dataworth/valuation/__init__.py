"""Predictions to confusion counts, to money, intervals and decisions."""
