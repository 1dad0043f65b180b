"""One training loop, its objectives, and run folders."""
