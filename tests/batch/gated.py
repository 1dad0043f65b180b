"""A plugin that needs no model. Photo n waits until the file `gate` in the home holds more than n."""

import time

from core import register_source
from core.selection import raters
from core.selection.terms import Rating
from core.support.storage import home


@register_source("gated")
def gated(photo, request):
    number, gate = photo.width - 16, home() / "gate"
    while gate.exists() and number >= int(gate.read_text() or 0):
        time.sleep(0.05)
    return f"Photo {number} is drawn with seed {request.seed}. It holds a {'unicorn' if number % 3 == 2 else 'square'}."


raters.truth_ratings = lambda asked: [
    [Rating(0.1, ("unicorn",)) if "unicorn" in text else Rating(0.9) for text in texts]
    for texts, _ in asked
]
