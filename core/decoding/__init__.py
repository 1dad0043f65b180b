"""Search over any captioner, with the trigram penalty as a filter."""
