"""Metrics, significance and sweeps. The built-in metrics register here, ahead of any plugin's."""

from core.evaluation import coco, diversity, chair, doubt  # noqa: F401, I001
