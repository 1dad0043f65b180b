"""COCO metrics, diversity, significance and the papers' tables."""
