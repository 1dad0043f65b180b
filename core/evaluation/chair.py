"""CHAIR (Rohrbach et al., 2018): how often captions name an object that is not in the photo."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from core.evaluation.metrics import register_metric
from core.evaluation.objects import class_named, mentions
from core.formats.ids import distinct_ids
from core.formats.tables import Row, read_text
from core.support.errors import ParacapError, first_line


def _shares(sums: Mapping[str, float]) -> dict[str, float]:
    return {
        "CHAIRs": 100 * sums["inventing"] / sums["images"],
        "CHAIRi": 100 * sums["invented"] / sums["mentions"],
        "object_recall": 100 * sums["named"] / sums["present"],
    }


@register_metric("chair", total=_shares)
def chair(caption: str, objects: Collection[str], references: Sequence[str] = ()) -> dict[str, Any]:
    """Invented objects per caption (CHAIRs) and per mention (CHAIRi), and object recall."""
    present = set(objects).union(*map(mentions, references))
    said = mentions(caption)
    invented = [name for name in said if name not in present]
    return {
        "inventing": bool(invented),
        "invented": len(invented),
        "mentions": len(said),
        "named": len(present.intersection(said)),
        "present": len(present),
        "invented_objects": ", ".join(dict.fromkeys(invented)),
    }


def _images(document: Any) -> list[tuple[Any, str, list[str]]]:
    """Each image's id, file and classes."""
    if "annotations" not in document:
        if not all(isinstance(names, list) for names in document.values()):
            raise TypeError("an image's value is not a list")
        return [(image, image, names) for image, names in document.items()]
    names = {category["id"]: category["name"] for category in document["categories"]}
    images: dict[object, tuple[object, str, list[str]]]
    images = {i["id"]: (i["id"], i.get("file_name", ""), []) for i in document["images"]}
    for annotation in document["annotations"]:
        images[annotation["image_id"]][2].append(names[annotation["category_id"]])
    return list(images.values())


def read_objects(path: Path) -> list[Row]:
    return parse_objects(read_text(path), str(path))


def parse_objects(text: str, path: str) -> list[Row]:
    """COCO's instances file, or lists of classes by image: one row an image, with commas between."""
    try:
        images = _images(json.loads(text))
        classes = {name: class_named(name) for _, _, names in images for name in names}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ParacapError(
            f"{path}: neither COCO's instances nor a JSON object of class lists ({first_line(error)})"
        ) from error
    if unknown := [name for name, known in classes.items() if not known]:
        raise ParacapError(f"{path}: {unknown[0]!r} is not one of COCO's 80 classes")
    if not images:
        raise ParacapError(f"{path}: lists no image")
    return [
        Row(image, ",".join(sorted({classes[name] for name in names})), file)
        for image, (_, file, names) in zip(
            distinct_ids([i[0] for i in images]), images, strict=True
        )
    ]
