"""One data set, written in every layout, reads back as the same items."""

import csv
import io
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from core.formats.collections import read_source
from core.formats.layouts import LAYOUTS
from core.formats.splits import SPLITS


@dataclass(frozen=True)
class Image:
    number: int
    stem: str
    split: str
    captions: tuple[str, ...]

    @property
    def file(self):
        return f"{self.stem}.jpg"


WORDS = st.sampled_from(
    ["dog", "café", "red, white", '"stop"', "man's", "a|b", "x;y", "猫", "[ok]"]
)
CAPTION = st.lists(WORDS, min_size=1, max_size=3).map(lambda words: f"A {' '.join(words)} here")
STEMS = st.sampled_from(["1", "2", "3", "007", "é b", "900_ab12", "x.y", "train station"])
DATA = st.lists(
    st.tuples(
        STEMS, st.sampled_from(SPLITS), st.lists(CAPTION, min_size=1, max_size=3, unique=True)
    ),
    min_size=1,
    max_size=5,
    unique_by=lambda one: one[0],
).map(lambda all: [Image(n, *one[:2], tuple(one[2])) for n, one in enumerate(all, start=1)])


def as_csv(header, rows, separator=","):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows([*[header] * bool(header), *rows])
    return buffer.getvalue()


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def each(images):
    return [(image, n, text) for image in images for n, text in enumerate(image.captions)]


def per_split(name, write):
    """A file for each split."""

    def files(images):
        groups = {split: [i for i in images if i.split == split] for split in SPLITS}
        return {name.format(split): write(own) for split, own in groups.items() if own}

    return files


def with_lists(name, write, list_name, spell):
    lists = per_split(list_name, spell)
    return lambda images: {name: write(images)} | lists(images)


def coco(images, image_more=None, note_more=None, notes=()):
    return json.dumps(
        {
            "images": [{"id": i.number, "file_name": i.file} | (image_more or {}) for i in images],
            "annotations": [
                {"id": at, "image_id": image.number, "caption": text} | (note_more or {})
                for at, (image, _, text) in enumerate(each(images))
            ]
            + list(notes),
        }
    )


def vizwiz(images):
    spam = {"image_id": images[0].number, "caption": "asdf", "is_rejected": True}
    stock = spam | {"is_rejected": False, "is_precanned": True}
    return coco(images, None, {"is_rejected": False, "is_precanned": False}, [spam, stock])


def karpathy(images):
    listed = [
        {
            "imgid": i.number,
            "filepath": "val2014",
            "filename": i.file,
            "split": i.split.replace("train", "restval"),
            "sentences": [{"raw": text, "tokens": text.lower().split()} for text in i.captions],
        }
        for i in images
    ]
    return {"dataset_coco.json": json.dumps({"images": listed, "dataset": "coco"})}


def docci(images):
    spelled = {"val": "qual_dev"}
    records = (
        {
            "example_id": i.stem,
            "split": spelled.get(i.split, i.split),
            "image_file": i.file,
            "description": t,
        }
        for i, _, t in each(images)
    )
    return {"docci_descriptions.jsonlines": as_lines(records)}


def sharegpt(image, text):
    turns = [("human", "<image>\nWhat?"), ("gpt", text), ("human", "Sure?"), ("gpt", "Yes.")]
    return {
        "id": image.number,
        "image": image.file,
        "conversations": [{"from": a, "value": b} for a, b in turns],
    }


def messages(image, text):
    asked = [{"type": "image", "image": image.file}, {"type": "text", "text": "What?"}]
    answer = [{"type": "text", "text": text}]
    return {
        "messages": [{"role": "user", "content": asked}, {"role": "assistant", "content": answer}]
    }


def sidecars(name):
    return lambda images: {name.format(i.split, i.stem): "\n".join(i.captions) for i in images}


def listed_files(images):
    return "".join(f"{image.file}\n" for image in images)


# The layout's name, the photos' folder, and the other files.
WRITERS = [
    ("COCO", "{}2014", per_split("annotations/captions_{}2014.json", coco)),
    ("nocaps", "images", per_split("nocaps_{}_4500.json", lambda own: coco(own, {"domain": "in"}))),
    ("VizWiz", "{}", per_split("{}.json", vizwiz)),
    ("Karpathy", "val2014", karpathy),
    ("DOCCI", "images", docci),
    (
        "Stanford",
        "images",
        with_lists(
            "paragraphs_v1.json",
            lambda all: json.dumps([{"image_id": i.stem, "paragraph": i.captions} for i in all]),
            "{}_split.json",
            lambda own: json.dumps([image.stem for image in own]),
        ),
    ),
    (
        "Flickr tokens",
        "Flicker8k_Dataset",
        with_lists(
            "text/Flickr8k.token.txt",
            lambda all: "".join(f"{i.file}#{n}\t{text}\n" for i, n, text in each(all)),
            "text/Flickr_8k.{}Images.txt",
            listed_files,
        ),
    ),
    (
        "Flickr30k",
        "Images",
        with_lists(
            "results.csv",
            lambda all: (
                "image_name| comment_number| comment\n"
                + "".join(f"{i.file}| {n}| {text}\n" for i, n, text in each(all))
            ),
            "{}.txt",
            listed_files,
        ),
    ),
    (
        "CSV",
        "Images/{}_set",
        lambda all: {
            "captions.txt": as_csv(["image", "caption"], [(i.file, t) for i, _, t in each(all)])
        },
    ),
    (
        "CSV",
        "",
        lambda all: {
            "a.csv": as_csv(
                ["img_id", "filename", "raw", "Subset"],
                [(i.number, i.file, list(i.captions), i.split.title()) for i in all],
                ";",
            )
        },
    ),
    (
        "Hugging Face image folder",
        "data/{}",
        per_split(
            "data/{}/metadata.csv",
            lambda own: as_csv(
                ["file_name", "caption_0", "caption_1", "caption_2"],
                [(i.file, *i.captions) for i in own],
            ),
        ),
    ),
    (
        "Hugging Face image folder",
        "{}",
        lambda all: {
            "metadata.jsonl": as_lines(
                {"file_name": f"{i.split}/{i.file}", "text": i.captions} for i in all
            )
        },
    ),
    (
        "chat",
        "images",
        per_split("{}.json", lambda own: json.dumps([sharegpt(i, t) for i, _, t in each(own)])),
    ),
    (
        "chat",
        "images",
        per_split("{}.jsonl", lambda own: as_lines(messages(i, t) for i, _, t in each(own))),
    ),
    (
        "JSON records",
        "val2014",
        per_split(
            "coco_karpathy_{}.json",
            lambda own: json.dumps(
                {"data": [{"image": f"val2014/{i.file}", "caption": i.captions} for i in own]}
            ),
        ),
    ),
    (
        "JSON by column",
        "images",
        per_split(
            "{}.json",
            lambda own: json.dumps(
                {"image": [i.file for i in own], "text": [i.captions for i in own]}
            ),
        ),
    ),
    (
        "JSON by split",
        "images",
        lambda all: {
            "a.json": json.dumps(
                {
                    s: [{"image": i.file, "text": i.captions} for i in all if i.split == s]
                    for s in SPLITS
                }
            )
        },
    ),
    (
        "pycocoevalcap",
        "{}",
        lambda all: {
            "refs.json": json.dumps({i.stem: [{"caption": t} for t in i.captions] for i in all})
        },
    ),
    (
        "diffusion metadata",
        "{}",
        lambda all: {
            "meta_cap.json": json.dumps(
                {f"D:\\{i.file}": {"caption": i.captions, "tags": "x"} for i in all}
            )
        },
    ),
    (
        "JSON object by image",
        "{}",
        lambda all: {"a.json": json.dumps({i.file: i.captions for i in all})},
    ),
    (
        "photo and caption on each line",
        "{}",
        lambda all: {"a.tsv": as_csv([], [(i.file, t) for i, _, t in each(all)], "\t")},
    ),
    ("photos with .txt files", "a/{}/b", sidecars("a/{}/b/{}.txt")),
    ("photos with .txt files", "images/{}", sidecars("text/{}/{}.txt")),
    ("photos with .caption files", "{}/10_thing", sidecars("{}/10_thing/{}.caption")),
]


def test_every_layout_is_written():
    assert set(LAYOUTS) <= {name for name, *_ in WRITERS}


@pytest.mark.parametrize(("layout", "photos", "write"), WRITERS, ids=[one[0] for one in WRITERS])
@settings(max_examples=10, phases=[Phase.generate])
@given(images=DATA)
def test_every_layout_gives_the_same_items(layout, photos, write, images):
    with tempfile.TemporaryDirectory() as folder:
        files = {Path(photos.format(i.split), i.file): "" for i in images} | write(images)
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content.encode())
        source = read_source(Path(folder))
    assert source.layout.startswith(layout)
    assert sorted((e.photo.name, e.split, e.paragraphs) for e in source.entries) == sorted(
        (image.file, image.split, image.captions) for image in images
    )
    assert all("flagged" in reason for _, reason in source.skipped)
    assert len({entry.id for entry in source.entries}) == len(images)
