"""Options, errors, limits, progress and atomic files."""
