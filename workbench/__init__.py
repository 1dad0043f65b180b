"""The pages and their server. All modelling is in `core`."""

import os

# Read by Gradio and the hub client when they are imported.
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
os.environ["GRADIO_ANALYTICS_CACHE_FREQUENCY"] = (
    "1000000000"  # a table that is made after each event
)
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
