"""The one place where a file becomes pixels: upright, 8-bit sRGB, on white."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin, UnidentifiedImageError
from pillow_heif import open_heif, register_heif_opener

from core.formats.suffixes import PHOTO_SUFFIXES
from core.support import limits
from core.support.errors import ParacapError, first_line
from core.support.storage import digest_of

register_heif_opener()
Image.core.set_block_size(64 * 2**20)  # glibc would keep smaller blocks once a large photo is read
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # editors write megabytes of XMP
if Image.MAX_IMAGE_PIXELS:  # Pillow refuses twice its figure, which is less than a phone takes
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.MEGAPIXELS * 10**6 // 2)

# Pillow can open more, but some of its other readers run external programs.
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP")
WORKING_SIDE = 1024  # of the shorter side: twice what any encoder reads
_HUGE = 150 * 10**6  # pixels; above it, there is no room for a second copy
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_MASK = "-masklabel"
_LITTER = ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Photo:
    name: str
    digest: str  # of the content: the key of every cache
    image: Image.Image = field(compare=False, repr=False)


PhotoSource = str | os.PathLike[str] | bytes | Image.Image | Photo


def load_photo(source: PhotoSource, name: str | None = None) -> Photo:
    """Read a path, a file's bytes or a Pillow image. `name` is what errors call it."""
    if isinstance(source, Photo):
        return source
    if not isinstance(source, str | os.PathLike | bytes | Image.Image):
        hint = "; pass PIL.Image.fromarray(array), in RGB order" * hasattr(source, "__array__")
        raise ParacapError(
            f"a photo is a path, a file's bytes or a Pillow image, not {type(source).__name__}{hint}"
        )
    name = name or (os.fspath(source) if isinstance(source, str | os.PathLike) else "photo")
    try:
        if isinstance(source, Image.Image):
            image = _normalise(source, is_callers=True)
            return Photo(name, digest_of(repr(image.size).encode() + image.tobytes()), image)
        size = len(source) if isinstance(source, bytes) else os.stat(source).st_size
        if size == 0:
            raise ParacapError(f"{name}: the file is empty")
        if size > limits.PHOTO_MB * 2**20:
            raise ParacapError(f"{name}: larger than the limit of {limits.PHOTO_MB} MB")
        content = source if isinstance(source, bytes) else Path(source).read_bytes()
        return Photo(name, digest_of(content), _decode_whole(content))
    except UnidentifiedImageError as error:
        raise ParacapError(
            f"{name}: not a photo, or a damaged one (expected {', '.join(FORMATS)})"
        ) from error
    except Image.DecompressionBombError as error:
        raise ParacapError(
            f"{name}: more than the limit of {limits.MEGAPIXELS} megapixels"
        ) from error
    except ParacapError:
        raise
    except Exception as error:  # Pillow's readers raise whatever a damaged file leads them to
        raise ParacapError(f"{name}: cannot be read ({first_line(error)})") from error


def _decode_whole(content: bytes) -> Image.Image:
    """A JPEG may lack its end marker, but no pixel: then none depends on what is put after it."""
    try:
        return _decode(content)
    except OSError:
        if not content.startswith(_JPEG_START):
            raise
        body = content.rstrip(b"\xff")
        image, other = (_decode(body + filler + _JPEG_END) for filler in (b"", b"\xaa" * 4096))
        if image != other:
            raise
        return image


def _decode(content: bytes) -> Image.Image:
    # Of large sizes and of damaged tags. `catch_warnings` would silence other threads too.
    warnings.filterwarnings("ignore", module=r"PIL\.|pillow_heif\.")
    with Image.open(io.BytesIO(content), formats=FORMATS) as image:
        if image.width * image.height > limits.MEGAPIXELS * 10**6:
            raise Image.DecompressionBombError
        image.draft(None, (WORKING_SIDE, WORKING_SIDE))
        if image.format == "HEIF" and image.width * image.height > _HUGE:
            return _normalise(_thinned_heif(content))
        return _normalise(image)


def _thinned_heif(content: bytes) -> Image.Image:
    """Every fourth pixel, straight from the decoder's memory, of which Pillow would make a copy."""
    heif = open_heif(io.BytesIO(content))
    image = Image.fromarray(np.asarray(heif)[::4, : heif.size[0] : 4])
    image.info["icc_profile"] = heif.info.get("icc_profile")
    return image


def _on_white(image: Image.Image) -> Image.Image:
    front = image if image.mode == "RGBA" else image.convert("RGBA")
    back = Image.new("RGB", front.size, "white")
    back.paste(front, mask=front)
    return back


def _normalise(image: Image.Image, is_callers: bool = False) -> Image.Image:
    """A new image. Each step replaces the one before, since these may be very large."""
    image.load()  # a TIFF turns itself here
    profile = image.info.get("icc_profile")
    tags = getattr(image, "tag_v2", {})
    if image.width * image.height > _HUGE and image.mode in ("RGB", "RGBA", "CMYK", "L"):
        image = image.reduce(4)
    elif is_callers:
        image = image.copy()
    with suppress(Exception):  # it turns the pixels first, and then fails on any damaged tag
        ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        image = _to_8_bit(image, tags)
    if image.has_transparency_data:
        image = _on_white(image)
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    scale = WORKING_SIDE / min(image.size)
    if scale < 1:
        size = (round(image.width * scale), round(image.height * scale))
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    image = _to_srgb(image, profile)
    image.info = {}
    return image


def _to_8_bit(image: Image.Image, tiff_tags: Mapping[int, object]) -> Image.Image:
    """Pillow's own conversion clips deep grey images to white; this one scales them.

    Cameras write 12-bit TIFFs both packed and as 16 bits, with no tag that says so.
    """
    values = np.nan_to_num(np.asarray(image, dtype=np.float32))
    peak = values.max() / (2 if image.mode == "F" else 1)  # floats may overshoot white
    tops = [1, 255, 65535]
    if image.mode.startswith("I;16"):
        tops = [4095, 65535] if tiff_tags else [65535]
    white = next((top for top in tops if peak <= top), values.max())
    grey = (values * (255 / white)).round().clip(0, 255).astype(np.uint8)
    white_is_zero = tiff_tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    return Image.fromarray(255 - grey if white_is_zero else grey)


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Phones save Display P3 and print shops CMYK; viewers ignore a profile that does not fit."""
    if profile:
        try:
            source, target = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, source, target, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            pass
    return image.convert("RGB")


def is_litter(relative: Path) -> bool:
    """Whether a path in a folder or an archive is something that a file manager left there."""
    return any(part.startswith(".") or part in _LITTER for part in relative.parts)


def _is_photo(path: Path) -> bool:
    """By its name, or by its content where a download has lost or spoiled the extension."""
    suffix = path.suffix.lower()
    if suffix in PHOTO_SUFFIXES:
        return not path.is_dir()
    if (suffix and not suffix.startswith(tuple(PHOTO_SUFFIXES))) or not path.is_file():
        return False
    try:
        with Image.open(path, formats=FORMATS):
            return True
    except Exception:
        return False


def photos_in(folder: Path, below: bool = True) -> list[Path]:
    """The photo files in and below a folder, by name, without diffusion trainers' masks."""
    photos = sorted(
        path
        for path in folder.glob("**/*" if below else "*")
        if not is_litter(path.relative_to(folder)) and _is_photo(path)
    )
    masks = {(path.parent, path.stem + _MASK) for path in photos}
    return [path for path in photos if (path.parent, path.stem) not in masks]


def expand_folders(inputs: Iterable[Path]) -> list[Path]:
    """Put each folder's photos in its place. An empty folder stays, to be reported in order."""
    return [photo for path in inputs for photo in (path.is_dir() and photos_in(path)) or [path]]
