"""Where candidate paragraphs come from."""
