"""Work on many photos at once, which can be stopped and goes on where it was."""
