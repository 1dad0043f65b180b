"""File names that count as photos in folders and tables. The content decides how one is read."""

PHOTO_SUFFIXES = frozenset(
    f".{name}" for name in "jpg jpeg jpe jfif png webp heic heif hif avif tif tiff gif bmp".split()
)
