"""Prepared data and the feature cache."""
