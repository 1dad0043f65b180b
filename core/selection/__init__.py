"""Sentence scores and the selectors that build a paragraph from them."""
