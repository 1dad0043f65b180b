import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from core.formats import photos
from core.formats.photos import expand_folders, load_photo
from core.support import limits
from core.support.errors import ParacapError
from tests.support import ball_photo

CLEAN = ball_photo("red")


def gap(path, expected=CLEAN):
    image = load_photo(path).image
    assert (image.mode, image.size) == ("RGB", expected.size)
    return np.abs(np.asarray(image, float) - np.asarray(expected, float)).mean()


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.heic", "RGB", {"quality": 95}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.avif", "RGB", {"quality": 95}),
        ("a.tiff", "RGB", {}),
        ("a.jpg", "CMYK", {"quality": 95}),
        ("a.png", "P", {}),
        ("really a png.jpg", "RGB", {"format": "PNG"}),
        ("фото 猫.PNG", "RGB", {}),
        (
            "a.png",
            "RGB",
            {"icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()},
        ),
        ("a.png", "RGB", {"icc_profile": b"damaged"}),
    ],
)
def test_any_way_of_saving_gives_the_same_pixels(tmp_path, name, mode, options):
    CLEAN.convert(mode).save(tmp_path / name, **options)
    assert gap(tmp_path / name) < 2


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tiff", "a.heic"])
def test_exif_rotation_is_applied_once(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    quality = {} if name == "a.tiff" else {"quality": 95}
    CLEAN.transpose(Image.Transpose.ROTATE_90).save(tmp_path / name, exif=exif.tobytes(), **quality)
    assert gap(tmp_path / name) < 3


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_turns_as_in_pillow(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.effect_noise((5, 3), 60).convert("RGB").save(tmp_path / "a.png", exif=exif)
    assert gap(tmp_path / "a.png", ImageOps.exif_transpose(Image.open(tmp_path / "a.png"))) == 0


def test_damaged_or_huge_metadata_does_not_stop_a_photo(tmp_path):
    tags = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    mistyped = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)  # a resolution as text
    CLEAN.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.png", exif=mistyped)
    CLEAN.save(tmp_path / "b.png", exif=b"junk" * 9)
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "x" * 2**21, zip=True)
    CLEAN.save(tmp_path / "c.png", pnginfo=notes)
    assert [gap(tmp_path / f"{name}.png") for name in "abc"] == [0, 0, 0]


def test_deep_grey_may_be_inverted_or_overshoot(tmp_path):
    grey = np.asarray(CLEAN.convert("L"))
    Image.fromarray((255 - grey).astype(np.uint16) * 257).save(
        tmp_path / "a.tif", tiffinfo={262: 0}
    )
    Image.fromarray(grey.astype(np.float32) / 250).save(tmp_path / "b.tif")
    for name in ("a.tif", "b.tif"):
        assert gap(tmp_path / name, Image.fromarray(grey).convert("RGB")) < 2


@pytest.mark.parametrize("name", ["a.png", "a.tiff"])
def test_16_bit_grey_is_scaled_and_not_clipped(tmp_path, name):
    grey = CLEAN.convert("L")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(tmp_path / name)
    assert gap(tmp_path / name, grey.convert("RGB")) == 0


def test_12_bit_grey_fills_the_range(tmp_path):
    grey = CLEAN.convert("L")
    values = np.round(np.asarray(grey) / 255 * 4095).astype(np.uint16)
    Image.fromarray(values).save(tmp_path / "in 16 bits.tif")
    packed = bytes.fromhex("".join(f"{value:03x}" for value in values.flat))
    fields = {256: 96, 257: 64, 258: 12, 259: 1, 262: 1, 273: 110, 278: 64, 279: len(packed)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in fields.items())
    header = b"II*\0" + struct.pack("<IH", 8, len(fields)) + entries + bytes(4)
    (tmp_path / "packed.tif").write_bytes(header + packed)
    for name in ("in 16 bits.tif", "packed.tif"):
        assert gap(tmp_path / name, grey.convert("RGB")) == 0


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("lost", [1, 2])
def test_a_jpeg_needs_no_end_marker(tmp_path, progressive, lost):
    CLEAN.save(tmp_path / "a.jpg", progressive=progressive)
    whole = (tmp_path / "a.jpg").read_bytes()
    assert gap(whole[:-lost], load_photo(whole).image) == 0


def test_a_phones_200_megapixels_are_read(tmp_path):
    Image.new("L", (16320, 12240), 200).save(tmp_path / "a.jpg")
    assert gap(tmp_path / "a.jpg", Image.new("RGB", (1365, 1024), (200, 200, 200))) < 1


@pytest.mark.parametrize("name", ["a.heic", "a.png"])
def test_a_huge_photo_shrinks_before_it_is_copied_and_still_turns(tmp_path, monkeypatch, name):
    monkeypatch.setattr(photos, "_HUGE", 10_000)
    exif = Image.Exif()
    exif[0x0112] = 6
    large = CLEAN.resize((384, 256), Image.Resampling.NEAREST)
    large.transpose(Image.Transpose.ROTATE_90).save(tmp_path / name, exif=exif.tobytes())
    assert gap(tmp_path / name) < 3


def test_a_callers_image_is_turned_but_not_changed(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    CLEAN.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as image:
        assert (gap(image), gap(image), image.size) == (0, 0, (64, 96))


@pytest.mark.parametrize(("source", "cause"), [(np.zeros((2, 2)), "fromarray"), (None, "not None")])
def test_what_is_no_photo_is_named(source, cause):
    with pytest.raises(ParacapError, match=cause):
        load_photo(source)


def test_a_trainers_mask_is_no_photo(tmp_path):
    for name in ("a.jpg", "a-masklabel.png", "b-masklabel.png"):
        (tmp_path / name).touch()
    assert [path.name for path in expand_folders([tmp_path])] == ["a.jpg", "b-masklabel.png"]


def test_transparency_lies_on_white(tmp_path):
    pixels = np.array(CLEAN.convert("RGBA"))
    pixels[(pixels == 255).all(2)] = 0
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert gap(tmp_path / "a.png") == 0


def test_an_animation_gives_its_first_frame(tmp_path):
    CLEAN.save(tmp_path / "a.gif", save_all=True, append_images=[ball_photo("blue")])
    assert gap(tmp_path / "a.gif") == 0


@pytest.mark.parametrize(
    ("size", "kept"), [((1, 1), (1, 1)), ((12000, 300), (12000, 300)), ((8192, 6144), (1365, 1024))]
)
def test_extreme_sizes_load(tmp_path, size, kept):
    Image.new("RGB", size, "white").save(tmp_path / "a.jpg")
    assert gap(tmp_path / "a.jpg", Image.new("RGB", kept, "white")) < 1


def cut_jpeg():
    buffer = io.BytesIO()
    CLEAN.save(buffer, "JPEG")
    return buffer.getvalue()[:-300]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"words", "not a photo"), (cut_jpeg(), "truncated"), (None, "No such file")],
)
def test_a_broken_file_is_refused_with_its_name_and_the_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(ParacapError, match=rf"bad\.jpg: .*{cause}"):
        load_photo(tmp_path / "bad.jpg")


def test_too_many_pixels_are_refused_before_decoding(tmp_path):
    Image.new("1", (16000, 15700)).save(tmp_path / "a.png")
    header = (tmp_path / "a.png").read_bytes()[:200]  # decoding would fail on the missing rest
    with pytest.raises(ParacapError, match=f"{limits.MEGAPIXELS} megapixels"):
        load_photo(header)


def test_folders_give_their_photos_by_name_without_litter(tmp_path):
    for name in (
        "b.JPG",
        "a.png",
        ".DS_Store",
        "._a.png",
        "Thumbs.db",
        "a.txt",
        "__MACOSX/c.png",
        "sub/c.heic",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert expand_folders([tmp_path]) == [
        tmp_path / name for name in ("a.png", "b.JPG", "sub/c.heic")
    ]


def test_folders_give_photos_whose_extension_is_lost_or_spoiled(tmp_path):
    for name in ("a", "b.jpg_large", "c.jpg.bak"):
        CLEAN.save(tmp_path / name, "JPEG")
    (tmp_path / "README").write_text("words")
    assert expand_folders([tmp_path]) == [tmp_path / "a", tmp_path / "b.jpg_large"]
