"""The Caption page and its HTTP endpoint, in Gradio."""
