"""Pictures that are not photos, drawn from a seed, each with true and false sentences about it.

A model that has seen only photos invents a scene for a sign or a chart. These teach it to name the
kind of picture and say little. Only Pillow's own font is used, so no machine needs any other.
"""

from __future__ import annotations

import math
import random
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

Box = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the picture

COLOURS = {
    "white": (250, 250, 250),
    "black": (12, 12, 12),
    "gray": (135, 135, 135),
    "red": (210, 28, 32),
    "orange": (248, 136, 20),
    "yellow": (250, 222, 40),
    "green": (30, 145, 62),
    "blue": (30, 90, 205),
    "purple": (122, 46, 165),
    "pink": (250, 150, 195),
    "brown": (112, 68, 32),
}
LIGHT = ("white", "yellow", "pink", "orange")
DARK = ("black", "red", "green", "blue", "purple", "brown")
# Neither of a pair is offered as the wrong colour for the other.
ALIKE = [
    set(pair.split("-"))
    for pair in """white-gray black-gray red-orange red-pink red-brown orange-yellow orange-brown
    blue-purple purple-pink black-brown""".split()
]
SIGNS = """Stop,Exit,Open,Closed,Sale,Danger,Welcome,No Parking,Keep Out,Wet Paint,Main Street,Cafe,
One Way,For Rent,Slow Down,Thank You,Fresh Bread,Gate 12,Room 204,Route 66,Platform 9,Bus Stop,Pull,
Library,Quiet Please,No Entry,Tickets,Hotel,Taxi,Help Wanted,Park Avenue,Detour,Happy Birthday,Push,
Beach,Dog Park,Pizza,Train Station,Office,Caution,Hello World,Farm Shop,Zoo,Airport,Sold Out,Museum,
Staff Only,Fire Door,Book Club,Lost Cat,Free Coffee,Road Work,Summer Fair,Big News""".split(",")
TITLES = """Sales,Revenue,Results,Rainfall,Visitors,Budget,Growth,Market Share,Test Scores,Costs,
Population,Energy Use,Downloads,Survey,Traffic,Exports,Annual Report,Summary,Overview""".split(",")
LABELS = "Start Plan Build Test Review Input Output Order Ship Save Check Send Load Done".split()
PROSE = """the of and to in a is that for it as with was on be by at this from or which an we are
not have one all their more first these two may between each after over method value number result
part time system year work group point order form case level change study water region line small
large general common given found used made shown known under within however therefore""".split()
SCENES = [
    f"A {subject} {action} {place}."
    for subject in ("man", "woman", "young boy", "little girl", "brown dog", "group of people")
    for action in ("stands", "sits", "walks")
    for place in ("on a city street", "in a grassy field", "beside a wooden table", "on a beach")
]
PROPS = """A laptop sits on a desk.|Trees line the background.|The sky is blue with a few clouds.
|A car is parked nearby.|A hand holds a pen.|A brick building stands behind a fence.|Grass covers the
ground.|A cup of coffee rests on a table.|Several people are in the background.|A clock hangs on the
wall.|A lamp stands beside a sofa.|A metal pole stands beside a road.""".split("|")

# Each outline is a list of parts on a grid of 100: four numbers make an ellipse, more a polygon.
OUTLINES = {
    "person": """42 2 58 20|46 17 54 17 55 22 66 25 76 56 71 58 62 36 61 56 63 98 54 98 50 62
        46 98 37 98 39 56 38 36 29 58 24 56 34 25 45 22""",
    "horse": """20 34 74 62|56 40 68 18 76 10 77 3 81 10 97 30 92 35 80 27 73 52|22 48 36 56 29 74
        30 94 24 94 22 73|32 56 42 58 38 75 42 93 36 93 32 75|56 56 64 56 61 94 56 94|64 54 72 50
        73 72 77 92 72 93 66 73|26 39 13 42 5 72 13 68 18 49 24 48""",
    "cat": """26 38 68 98|30 14 62 44|31 27 31 3 45 17|47 17 61 3 61 27|60 97 82 92 91 74 87 56
        81 58 84 74 77 86 60 89""",
    "bird": """26 36 72 68|58 22 80 44|78 29 93 34 78 38|34 44 3 66 8 73 40 62|45 65 48 65 47 86
        54 89 44 89|54 64 57 64 57 86 64 89 54 89""",
    "fish": "22 30 94 70|30 50 4 28 11 50 4 72|42 36 52 16 70 34|50 66 50 80 64 66",
    "tree": "45 50 55 50 58 98 42 98|12 28 52 64|48 26 88 64|26 4 74 52",
    "house": "50 8 64 21 64 12 73 12 73 30 94 50 82 50 82 92 58 92 58 66 42 66 42 92 18 92 18 50 6 50",
    "car": "3 68 3 52 20 48 32 30 64 30 78 47 97 53 97 68|14 58 34 78|66 58 86 78",
    "bottle": "44 2 56 2 56 28 66 42 66 98 34 98 34 42 44 28",
}
CORNERS = {"triangle": 3, "square": 4, "hexagon": 6, "star": 10, "circle": 90}
COUNTS = {2: "two", 3: "three", 4: "four"}


@dataclass(frozen=True)
class FalseSentence:
    sentence: str
    wrong: str  # the words of the sentence that make it false
    corrected: str


@dataclass(frozen=True)
class Drawing:
    image: Image.Image
    kind: str
    sentences: tuple[str, ...]
    false: tuple[FalseSentence, ...]

    @property
    def paragraph(self) -> str:
        return " ".join(self.sentences)


@dataclass(frozen=True)
class Fact:
    right: str
    wrong: str


class Sheet:
    """A picture in the making, and what has been said about it. Places are shares of its size."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        side, ratio = rng.randint(300, 720), rng.choice([1, 1, 4 / 3, 4 / 3, 1.5, 16 / 9, 3 / 4])
        self.size = self.width, self.height = round(side * ratio**0.5), round(side / ratio**0.5)
        self.image = Image.new("RGB", self.size)
        self.pen = ImageDraw.Draw(self.image)
        self.sentences: list[str] = []
        self.false: list[FalseSentence] = []
        self._shift = [rng.randint(-12, 12)] * 3

    def rgb(self, colour: str) -> tuple[int, ...]:
        return tuple(
            min(max(a + b, 0), 255) for a, b in zip(COLOURS[colour], self._shift, strict=True)
        )

    def pixels(self, places: Sequence[float]) -> list[float]:
        return [share * self.size[index % 2] for index, share in enumerate(places)]

    def fill(self, colour: str, box: Box = (0, 0, 1, 1), radius: int = 0) -> None:
        self.pen.rounded_rectangle(self.pixels(box), radius, self.rgb(colour))

    def line(self, places: Sequence[float], colour: str, width: int = 2) -> None:
        self.pen.line(self.pixels(places), self.rgb(colour), width, "curve")

    def write(self, text: str, box: Box, colour: str, bold: bool = False) -> None:
        """The text as large as fits, in the middle of the box."""
        left, top, right, bottom = self.pixels(box)
        _, _, wide, high = self.pen.textbbox((0, 0), text, ImageFont.load_default(50))
        size = max(50 * min((right - left) / wide, (bottom - top) / high), 6)
        self.pen.text(
            ((left + right) / 2, (top + bottom) / 2),
            text,
            self.rgb(colour),
            ImageFont.load_default(size),
            anchor="mm",
            align="center",
            stroke_width=size / 40 if bold else 0,
        )

    def backdrop(self, white: float) -> tuple[str, str]:
        """Fill the picture, in white with that chance; return its colour and one that shows on it."""
        ground = "white" if self.rng.random() < white else self.rng.choice(LIGHT + DARK)
        self.fill(ground)
        return ground, self.showing_on(ground)

    def showing_on(self, ground: str) -> str:
        fitting = [c for c in (DARK if ground in LIGHT else LIGHT) if {c, ground} not in ALIKE]
        return fitting[0] if self.rng.random() < 0.5 else self.rng.choice(fitting)

    def among(self, right: str, others: Sequence[str]) -> Fact:
        return Fact(right, self.rng.choice([other for other in others if other != right]))

    def colour(self, right: str, *also_there: str) -> Fact:
        there = (right, *also_there)
        wrong = [c for c in COLOURS if c not in there and {c, right} not in ALIKE]
        return self.among(right, wrong)

    def kind(self, right: str) -> Fact:
        kinds = ["bar chart", "pie chart", "line chart", "street map", "portrait", "city photo"]
        return self.among(right, kinds)

    def say(self, wordings: str, chance: float = 1, **facts: Fact) -> None:
        """One of the wordings, which | separates, and a false copy of it for each fact in it."""
        if self.rng.random() >= chance or len(self.sentences) == 3:
            return
        wording = self.rng.choice(wordings.split("|"))
        right = {name: fact.right for name, fact in facts.items()}
        self.sentences.append(_sentence(wording, right))
        self.false += [
            FalseSentence(
                _sentence(wording, right | {name: fact.wrong}), fact.wrong, self.sentences[-1]
            )
            for name, fact in facts.items()
            if f"{{{name}}}" in wording
        ]


def _sentence(wording: str, words: dict[str, str]) -> str:
    return re.sub(r"\b([Aa]) (?=[aeiou])", r"\1n ", wording.format(**words)) + "."


def _phrases(listed: Sequence[str]) -> list[str]:
    return [" ".join(phrase.split()) for phrase in listed]


def _sign(sheet: Sheet) -> None:
    rng = sheet.rng
    ground, ink = sheet.backdrop(0.2)
    board, x, y = ground, rng.uniform(0.04, 0.14), rng.uniform(0.06, 0.28)
    if rng.random() < 0.6:
        board, ink = ink, sheet.showing_on(ink)
        sheet.fill(board, (x, y, 1 - x, 1 - y), rng.choice([0, 12, 36]))
    if rng.random() < 0.5:
        frame = sheet.pixels((x + 0.02, y + 0.02, 0.98 - x, 0.98 - y))
        sheet.pen.rounded_rectangle(frame, 14, outline=sheet.rgb(ink), width=rng.randint(3, 8))
    cases: list[Callable[[str], str]] = [str.upper, str.upper, str]
    case = rng.choice(cases)
    text = sheet.among(case(rng.choice(_phrases(SIGNS))), [case(s) for s in _phrases(SIGNS)])
    x, y = x + rng.uniform(0.07, 0.16), y + rng.uniform(0.08, 0.12)
    shown = text.right.replace(" ", rng.choice(" \n"))
    sheet.write(shown, (x, y, 1 - x, 1 - y), ink, rng.random() < 0.7)
    sheet.say(
        'A {board} sign reads "{text}"|A {board} sign shows the text "{text}"|'
        'A plain {board} sign says "{text}"',
        board=sheet.colour(board, ink, ground),
        text=text,
    )
    sheet.say(
        "The letters are {ink}|The text is written in {ink}|The sign has {ink} lettering",
        0.75,
        ink=sheet.colour(ink, board),
    )


def _title(sheet: Sheet, ink: str) -> Fact | None:
    if sheet.rng.random() < 0.35:
        return None
    title = sheet.among(sheet.rng.choice(_phrases(TITLES)), _phrases(TITLES))
    sheet.write(title.right, (0.15, 0.03, 0.85, sheet.rng.uniform(0.09, 0.13)), ink, True)
    return title


def _chart(sheet: Sheet, axes: bool) -> tuple[str, list[str], Fact | None]:
    """The background's colour, colours for the data, and the title."""
    rng = sheet.rng
    ground, ink = ("white", "black") if rng.random() < 0.85 else ("black", "white")
    sheet.fill(ground)
    if axes:
        step, grid, first = rng.choice([1, 5, 10, 20, 50]), rng.random() < 0.5, rng.randint(1, 2020)
        for tick in range(5):
            x, y = 0.2 + 0.16 * tick, 0.86 - 0.17 * tick
            sheet.write(str(tick * step), (0.03, y - 0.015, 0.11, y + 0.015), ink)
            sheet.write(str(first + tick), (x - 0.05, 0.89, x + 0.05, 0.92), ink)
            sheet.line((0.11, y, 0.94 if grid else 0.12, y), "gray", 1)
        sheet.line((0.12, 0.16, 0.12, 0.86, 0.94, 0.86), ink)
    return ground, rng.sample(["red", "orange", "green", "blue", "purple"], 5), _title(sheet, ink)


def _say_title(sheet: Sheet, title: Fact | None) -> None:
    if title:
        sheet.say('The title reads "{t}"|The heading at the top says "{t}"', 0.8, t=title)


def _count(sheet: Sheet, count: int) -> Fact:
    if count in COUNTS:
        return sheet.among(COUNTS[count], [*COUNTS.values(), "six"])
    return Fact("several", "two")


def _bar_chart(sheet: Sheet) -> None:
    rng = sheet.rng
    ground, colours, title = _chart(sheet, axes=True)
    count, mixed, lying = rng.randint(3, 9), rng.random() < 0.35, rng.random() < 0.2
    thick = rng.uniform(0.5, 0.85)
    for bar in range(count):
        start, end, size = bar / count, (bar + thick) / count, rng.uniform(0.15, 1)
        upright = (0.16 + 0.78 * start, 0.86 - 0.68 * size, 0.16 + 0.78 * end, 0.86)
        flat = (0.12, 0.18 + 0.66 * start, 0.12 + 0.8 * size, 0.18 + 0.66 * end)
        sheet.fill(colours[bar % 5 if mixed else 0], flat if lying else upright)
    sheet.say(
        "A {kind} shows {count} {colour} bars|A {kind} has {count} {colour} bars on a {ground} "
        "background|A {kind} with {colour} bars is drawn on a {ground} background",
        kind=sheet.kind("bar chart"),
        count=_count(sheet, count),
        colour=Fact("colored", "gray") if mixed else sheet.colour(colours[0], ground),
        ground=sheet.colour(ground, *colours),
    )
    _say_title(sheet, title)


def _line_chart(sheet: Sheet) -> None:
    rng = sheet.rng
    ground, colours, title = _chart(sheet, axes=True)
    lines, points, rises = rng.choice([1, 1, 2, 3]), rng.randint(5, 30), rng.random() < 0.5
    for colour in colours[:lines]:
        low, high = rng.uniform(0.66, 0.78), rng.uniform(0.24, 0.42)
        start, end = (low, high) if rises else (high, low)
        places: list[float] = []
        for along in (point / (points - 1) for point in range(points)):
            places += [0.14 + 0.78 * along, start + (end - start) * along + rng.gauss(0, 0.03)]
        sheet.line(places, colour, rng.randint(2, 6))
    shown = (
        sheet.colour(colours[0], ground)
        if lines == 1
        else sheet.among(COUNTS[lines], ["five", "six"])
    )
    what = "a {shown} line" if lines == 1 else "{shown} lines"
    sheet.say(
        f"A {{kind}} shows {what}|A {{kind}} has {what} on a {{ground}} background",
        kind=sheet.kind("line chart"),
        shown=shown,
        ground=sheet.colour(ground, *colours),
    )
    if lines == 1:
        trend = sheet.among("rises" if rises else "falls", ["rises", "falls"])
        sheet.say("The line {trend} from left to right", 0.6, trend=trend)
    _say_title(sheet, title)


def _pie_chart(sheet: Sheet) -> None:
    rng = sheet.rng
    ground, colours, title = _chart(sheet, axes=False)
    edges = list(accumulate((rng.uniform(1, 4) for _ in range(rng.randint(2, 5))), initial=0.0))
    legend, turn = rng.random() < 0.5, rng.uniform(0, 360)
    (x, y), radius = sheet.pixels((0.4 if legend else 0.5, 0.56)), min(sheet.size) * 0.35
    for index, span in enumerate(pairwise(edges)):
        start, end = (turn + 360 * edge / edges[-1] for edge in span)
        box = (x - radius, y - radius, x + radius, y + radius)
        sheet.pen.pieslice(box, start, end, sheet.rgb(colours[index]), sheet.rgb(ground), 2)
        if legend:
            top = 0.3 + 0.08 * index
            sheet.fill(colours[index], (0.79, top, 0.82, top + 0.035))
            sheet.write(rng.choice(LABELS), (0.83, top, 0.96, top + 0.035), "gray")
    sheet.say(
        "A {kind} is divided into {count} slices|A {kind} has {count} colored slices on a "
        "{ground} background",
        kind=sheet.kind("pie chart"),
        count=_count(sheet, len(edges) - 1),
        ground=sheet.colour(ground, *colours),
    )
    _say_title(sheet, title)


def _prose(sheet: Sheet, box: Box, ink: str, size: int) -> None:
    rng, (left, top, right, bottom) = sheet.rng, sheet.pixels(box)
    lines: list[str] = []
    room = int((bottom - top) / (size * 1.4))
    while len(lines) < room:
        said = (
            " ".join(rng.choices(PROSE, k=rng.randint(6, 16))) for _ in range(rng.randint(2, 5))
        )
        text = " ".join(f"{sentence.capitalize()}." for sentence in said)
        lines += [*textwrap.wrap(text, int((right - left) / (size * 0.48))), ""]
    font = ImageFont.load_default(size)
    for row, line in enumerate(lines[:room]):
        sheet.pen.text((left, top + row * size * 1.4), line, sheet.rgb(ink), font)


def _page(sheet: Sheet) -> None:
    rng = sheet.rng
    ground, ink = ("white", "black") if rng.random() < 0.85 else ("black", "white")
    sheet.fill(ground)
    title, margin, columns = _title(sheet, ink), rng.uniform(0.03, 0.12), rng.choice([1, 1, 2])
    wide, size = (1 - 2 * margin) / columns, rng.randint(10, 24 // columns)
    for left in (margin + column * wide for column in range(columns)):
        _prose(sheet, (left, 0.17 if title else margin, left + wide - 0.03, 0.96), ink, size)
    scanned = ground == "white" and rng.random() < 0.4
    if scanned:  # askew, and lit from one side
        page = sheet.image.rotate(rng.uniform(-3, 3), Image.Resampling.BICUBIC, fillcolor="white")
        light = _ramp(sheet).point(lambda level: 255 - level // 3).convert("RGB")
        sheet.image.paste(ImageChops.multiply(page, light))
    sheet.say(
        "A {kind} is filled with lines of {ink} text|A {kind} shows lines of printed {ink} text"
        + ("" if scanned else "|A {kind} has {ink} text on a {ground} background"),
        kind=sheet.kind(rng.choice(["page", "document"])),
        ink=sheet.colour(ink, ground),
        ground=sheet.colour(ground, ink),
    )
    if columns == 2:
        sheet.say("The text is set in {count} columns", 0.7, count=_count(sheet, 2))
    _say_title(sheet, title)


def _silhouette(sheet: Sheet) -> None:
    rng = sheet.rng
    ground, ink = sheet.backdrop(0.55)
    thing = sheet.among(rng.choice(list(OUTLINES)), list(OUTLINES))
    high = min(sheet.size) * rng.uniform(0.55, 0.9) / 100
    wide = high * rng.uniform(0.88, 1.1) * rng.choice([-1, 1])
    x, y = sheet.pixels((rng.uniform(0.47, 0.53), rng.uniform(0.47, 0.53)))
    for part in OUTLINES[thing.right].split("|"):
        numbers = [int(number) - 50 + rng.uniform(-0.7, 0.7) for number in part.split()]
        xs, ys = [x + n * wide for n in numbers[::2]], [y + n * high for n in numbers[1::2]]
        if len(xs) == 2:
            sheet.pen.ellipse((min(xs), ys[0], max(xs), ys[1]), sheet.rgb(ink))
        else:
            sheet.pen.polygon(list(zip(xs, ys, strict=True)), sheet.rgb(ink))
    sheet.say(
        "A {ink} silhouette of a {thing} stands out against a {ground} background|"
        "A {thing} is shown as a {ink} silhouette on a {ground} background|"
        "The {ink} silhouette of a {thing} is set on a plain {ground} background",
        ink=sheet.colour(ink, ground),
        thing=thing,
        ground=sheet.colour(ground, ink),
    )


def _plain(sheet: Sheet) -> None:
    colour = sheet.rng.choice([*COLOURS, "white", "black"])
    sheet.fill(colour)
    sheet.say(
        "The picture is plain {colour}|A solid {colour} color fills the whole picture|"
        "The picture is a blank {colour} background",
        colour=sheet.colour(colour),
    )


def _ramp(sheet: Sheet) -> Image.Image:
    """A mask that runs from 0 to 255 across the picture, in one of four directions."""
    return Image.linear_gradient("L").rotate(90 * sheet.rng.randrange(4)).resize(sheet.size)


def _gradient(sheet: Sheet) -> None:
    first, second = sheet.backdrop(0.1)
    sheet.image.paste(sheet.rgb(second), mask=_ramp(sheet))
    wrong = [c for c in COLOURS if all(c != x and {c, x} not in ALIKE for x in (first, second))]
    sheet.say(
        "A smooth gradient fades from {first} to {second}|"
        "The picture is a plain gradient from {first} to {second}",
        first=sheet.among(first, wrong),
        second=sheet.among(second, wrong),
    )


def _shapes(sheet: Sheet) -> None:
    rng = sheet.rng
    ground, _ = sheet.backdrop(0.6)
    count = rng.choice([1, 1, 2, 2, 3])
    names = rng.sample(list(CORNERS), count)
    inks = rng.sample([c for c in COLOURS if c != ground and {c, ground} not in ALIKE], count)
    facts, absent = {"ground": sheet.colour(ground, *inks)}, [n for n in CORNERS if n not in names]
    for index, (name, ink) in enumerate(zip(names, inks, strict=True)):
        x, y = sheet.pixels(((index + 0.5) / count, rng.uniform(0.4, 0.6)))
        radius, corners = min(sheet.width / count, sheet.height * 0.8) / 2, CORNERS[name]
        radius *= rng.uniform(0.6, 0.92)
        points = []
        for corner in range(corners):
            angle = 2 * math.pi * (corner + 0.5 * (name == "square")) / corners
            reach = radius * (0.42 if name == "star" and corner % 2 else 1)
            points.append((x + reach * math.sin(angle), y - reach * math.cos(angle)))
        sheet.pen.polygon(points, sheet.rgb(ink))
        facts[f"ink{index}"] = sheet.colour(ink, ground, *inks)
        facts[f"shape{index}"] = sheet.among(name, absent)
    *most, last = (f"a {{ink{index}}} {{shape{index}}}" for index in range(count))
    listed = f"{', '.join(most)} and {last}" if most else last
    sheet.say(f"A simple drawing shows {listed}|A flat graphic shows {listed}", 1, **facts)
    sheet.say("The background is {ground}|The background is plain {ground}", 0.8, **facts)


def _screenshot(sheet: Sheet) -> None:
    rng = sheet.rng
    ground, ink = ("white", "black") if rng.random() < 0.7 else ("black", "white")
    bar, button = rng.sample(["blue", "green", "red", "purple"], 2)
    top, left = rng.uniform(0.08, 0.14), rng.choice([0, 0.22])
    sheet.fill(ground)
    sheet.fill(bar, (0, 0, 1, top))
    sheet.write(rng.choice(_phrases(TITLES)), (0.03, top * 0.25, 0.3, top * 0.75), "white")
    sheet.write("_  o  x", (0.85, top * 0.25, 0.98, top * 0.7), "white")
    if left:
        sheet.fill("gray", (0, top, left, 1))
        for row, label in enumerate(rng.sample(LABELS, rng.randint(3, 7))):
            sheet.write(label, (0.02, 0.2 + row * 0.09, 0.2, 0.24 + row * 0.09), "white")
    _prose(sheet, (left + 0.04, top + 0.05, 0.95, 0.62), ink, rng.randint(10, 16))
    sheet.pen.rectangle(sheet.pixels((left + 0.04, 0.66, 0.9, 0.74)), outline=sheet.rgb("gray"))
    x = rng.uniform(left + 0.04, 0.7)
    sheet.fill(button, (x, 0.81, x + 0.24, 0.92), 8)
    sheet.write(rng.choice(LABELS), (x + 0.03, 0.835, x + 0.21, 0.89), "white")
    sheet.say(
        "A {kind} shows a window with lines of text|A {kind} shows an app with text on a "
        "{ground} background",
        kind=sheet.kind("screenshot"),
        ground=sheet.colour(ground, ink, bar, button, "gray"),
    )
    sheet.say("A {bar} bar runs along the top", 0.7, bar=sheet.colour(bar, ground))
    sheet.say("A {button} button sits near the bottom", 0.6, button=sheet.colour(button, ground))


def _diagram(sheet: Sheet) -> None:
    rng = sheet.rng
    sheet.fill("white")
    colour, count, down = rng.choice(LIGHT[1:] + DARK), rng.randint(2, 4), rng.random() < 0.5
    ink, radius, half = sheet.showing_on(colour), rng.choice([0, 10]), 0.2 if down else 0.1

    def box(start: float, end: float, reach: float) -> Box:
        near, far = 0.5 - reach, 0.5 + reach
        return (near, start, far, end) if down else (start, near, end, far)

    for index, label in enumerate(rng.sample(LABELS, count)):
        start, end, tip = ((index + share) / count for share in (0.18, 0.82, 1.18))
        sheet.fill(colour, box(start, end, half), radius)
        sheet.write(label, box(start + 0.1 / count, end - 0.1 / count, half * 0.6), ink)
        if index + 1 < count:
            sheet.line(box(end, tip - 0.01, 0), "black", 3)
            head = (*box(tip - 0.03, tip - 0.03, 0.02), *box(tip, tip, 0)[:2])
            sheet.pen.polygon(sheet.pixels(head), sheet.rgb("black"))
    arrows = "an arrow" if count == 2 else "arrows"
    sheet.say(
        f"A {{kind}} shows {{count}} {{colour}} boxes joined by {arrows}",
        kind=sheet.kind(rng.choice(["diagram", "flowchart"])),
        count=_count(sheet, count),
        colour=sheet.colour(colour, ink, "white"),
    )
    sheet.say("Each box holds a word|The boxes are labeled with words", 0.5)


KINDS: dict[str, Callable[[Sheet], None]] = {
    "sign": _sign,
    "bar chart": _bar_chart,
    "page": _page,
    "silhouette": _silhouette,
    "line chart": _line_chart,
    "shapes": _shapes,
    "screenshot": _screenshot,
    "plain": _plain,
    "pie chart": _pie_chart,
    "diagram": _diagram,
    "gradient": _gradient,
}


def draw(seed: int) -> Drawing:
    """Consecutive seeds go through the kinds in turn. An invented scene is wrong as a whole."""
    rng, kind = random.Random(seed), list(KINDS)[seed % len(KINDS)]
    sheet = Sheet(rng)
    KINDS[kind](sheet)
    # Another kind's true opening can be told from this one's only by looking.
    other, alike = Sheet(rng), {"page", "screenshot"}
    KINDS[rng.choice([name for name in KINDS if name != kind and {name, kind} != alike])](other)
    invented = [
        FalseSentence(scene, scene.removesuffix("."), sheet.sentences[0])
        for scene in (other.sentences[0], rng.choice(SCENES), rng.choice(_phrases(PROPS)))
    ]
    false = rng.sample(sheet.false, min(len(sheet.false), 3)) + invented
    image = sheet.image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.8)))
    return Drawing(image, kind, tuple(sheet.sentences), tuple(false))
