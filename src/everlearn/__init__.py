"""Continual learning on tabular streams."""
