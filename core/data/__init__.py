"""Photos, text, data set readers and the feature cache."""
