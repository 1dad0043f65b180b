import time
import uuid
from pathlib import Path

from PIL import Image

from core.batch.intake import photos_to_caption
from core.batch.store import Batch, Plan, row_of
from core.batch.worker import keep_record
from core.support.storage import write_text

GATED = Path(__file__).with_name("gated.py")


def write_numbered(folder, count):
    """Photos whose width tells the source `gated` their number."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        Image.new("RGB", (16 + number, 16), "teal").save(folder / f"{number:03}.png")
    return folder


def written(number, seed=0):
    thing = "unicorn" if number % 3 == 2 else "square"
    return f"Photo {number} is drawn with seed {seed}. It holds a {thing}."


def open_gate(home, upto):
    write_text(home / "gate", str(upto))


def new_batch(home, folder, intake=photos_to_caption, check=False, model="gated", **settings):
    plan = Plan(model, {"method": "greedy"} | settings, check, str(folder))
    place = home / "batches" / f"b{uuid.uuid4().hex[:8]}"
    return Batch.create(place, plan, lambda _: intake(folder))


def give(batch, number, chosen, unused=None):
    """As if the worker had written a paragraph of `chosen`; both map sentences to truths."""
    rows = [
        {"text": text, "truth": truth, "doubtful": [], "verdict": ""}
        for text, truth in (chosen | (unused or {})).items()
    ]
    record = {"caption": " ".join(chosen), "settings": {}, "warnings": [], "sentences": rows}
    with batch.opened() as db:
        row = row_of(db, number)
    keep_record(batch, row, record)


def texts(batch):
    return [row["text"] for row in batch.rows()]


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
