"""Speed as ratios to yardsticks that run beside ours, and what a person waits for."""
