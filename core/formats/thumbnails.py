"""Small copies of photos, to lie inside a page."""

from __future__ import annotations

import base64
import io

from PIL import Image


def thumbnail(image: Image.Image, side: int) -> bytes:
    """A JPEG of the pixels alone: no EXIF, place, comment or profile comes along."""
    small, buffer = image.copy(), io.BytesIO()
    small.thumbnail((side, side))
    small.info = {}
    small.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def as_address(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
