"""Photos, text, caption files and exports, without torch."""
