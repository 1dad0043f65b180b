"""The Explore, Compare, Batch and Train pages, in Streamlit."""
