"""The words of plain captions, by what they do in a sentence and by what they can stand for."""

from __future__ import annotations

import re
from functools import cache, lru_cache

from core.formats.text import stop_words


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These say where a thing is, and next to nothing else.
PLACING = _set(
    """stand sit lie rest fill cover line rise grow run stretch spread extend surround border hang
    appear show lead form occupy dot frame tower loom top edge flank seem include"""
)
_ACTING = _set(
    """wear hold ride walk fly play eat graze swing hit throw catch carry look jump drive travel
    pull push move cross wait float sail perch lean sleep surf ski skate talk smile pose cut read
    drink reach kick pass watch crouch kneel serve stop head face display contain feature shine
    splash spray break crash roll glide curl gather share use take work lay bend climb feed hug wade
    swim glow fall leap point cast reflect sprawl race compete step skateboard approach prepare
    say depict reveal meet turn curve crowd"""
)
BARE_VERBS = PLACING | _ACTING
SINGULAR_VERBS = {
    re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(?<=s|h)$", "e", verb)) + "s": verb
    for verb in BARE_VERBS
}
ALSO_NOUNS = _set(
    """stand rest cover line run spread border show lead form dot frame tower top edge ride walk
    play swing look jump drive cross sail perch surf ski skate smile pose cut drink pass watch stop
    head face display feature splash spray break roll curl work feed glow point cast race step
    skateboard stretch float fall turn curve crowd"""
)
AUXILIARIES = {"is": "be", "are": "be", "has": "have", "have": "have"}
POSTURES = _set("stand sit lie rest lay walk run ride fly crouch kneel lean perch float drive hang")

COLOURS = _set(
    "black white gray red orange yellow green blue purple pink brown tan beige silver gold"
)
MATERIALS = _set("timber metal stone brick concrete plastic marble")
DESCRIPTORS = (
    COLOURS
    | MATERIALS
    | _set(
        """dark light pale bright deep cream large big small little tall long short low high wide
        narrow thick thin round old young dry wet clear calm leafy open empty colorful"""
    )
)
COUNTS = {"a": 1, "an": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
POSSESSIVES = _set("his her its their 's '")
OTHERS = _set("another other second third more smaller larger")
DETERMINERS = POSSESSIVES | OTHERS | _set("the one both each several many some few") | set(COUNTS)
COLLECTIVES = _set(
    """group herd pair flock row bunch couple crowd pile stack number variety assortment patch strip
    body close-up"""
)
NOUNS_IN_ING = _set(
    """building ceiling railing painting clothing icing frosting topping writing lettering awning
    siding bedding swing ring wing string king evening morning paving opening dressing"""
)
NOUNS_IN_ED = _set("bed red shed sled seed weed seaweed flatbed riverbed")
IRREGULAR = {"men": "man", "women": "woman", "people": "person", "children": "child"} | {
    "buses": "bus",
    "shelves": "shelf",
    "leaves": "leaf",
    "knives": "knife",
    "geese": "goose",
    "cattle": "cow",
    "skis": "ski",
}

# The words of a group name one thing, in a paragraph about one photo.
_SAME = """water ocean sea lake river|grass lawn field meadow pasture|street road pavement
|sofa couch|airplane plane jet aircraft airliner jetliner|bicycle bike|motorcycle motorbike
|track railway railroad|gray grey|gold golden|tree forest woods|beach sand shore|snow snowfield
|slope hill hillside|table desk|counter countertop|tv television|train locomotive|man guy
|woman lady|child kid|skateboarder skater|frisbee disc|racket racquet|timber wooden wood
|metal metallic steel|photo picture image photograph|building structure|pier dock|rug carpet
|bush shrub|seagull gull|bathtub tub|background backdrop|refrigerator fridge
|phone cellphone smartphone|donut doughnut"""
_CANONICAL = {word: group.split()[0] for group in _SAME.split("|") for word in group.split()}


@lru_cache(maxsize=2**14)
def stem(word: str) -> str:
    """One form for "clouds" and "cloudy", and for "sea" and "ocean". Not always a word."""
    if word in _CANONICAL:
        return _CANONICAL[word]
    word = IRREGULAR.get(word, word)
    if word.endswith("ing") and word not in NOUNS_IN_ING:
        base = re.sub(r"([nmtgp])\1$", r"\1", word[:-3]).replace("ly", "lie", word == "lying")
        word = next((verb for verb in (base, base + "e") if verb in BARE_VERBS), word)
    word = SINGULAR_VERBS.get(word) or re.sub(r"(?<=\w{2})ies$", "y", word)
    word = re.sub(r"(?<=ch|sh|ss|ox)es$|(?<=\w{2}[^sui])s$", "", word)
    word = re.sub(r"^(grass|snow|sand|cloud|rock)y$|^(brown|gray|green|yellow)ish$", r"\1\2", word)
    return _CANONICAL.get(word, word)


def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


def is_plural(word: str) -> bool:
    return word in IRREGULAR or bool(re.search(r"[^sui']s$", word))


def describes(word: str) -> bool:
    """Whether it is a colour, a size or the like. "Short" is, and "shorts" is not."""
    return stem(word) in DESCRIPTORS and not is_plural(word)


@cache
def function_words() -> frozenset[str]:
    return stop_words() - {"part"} | _set(
        """near nearby past inside outside beneath underneath atop alongside overhead ahead away
        like outdoors indoors farther close far visible seen apart upright including"""
    )


LIGHT = PLACING | stems(
    """background foreground distance photo scene large big small tall long group pair row front
    back side colored color dressed made mounted placed located set parked area body patch bright
    upper lower portion part half"""
)

MALE, FEMALE = _set("man boy male he his him"), _set("woman girl female she her")
CHILDREN = _set("child boy girl baby toddler")
ROLES = _set(
    """player skier surfer skateboarder snowboarder rider batter pitcher catcher umpire cyclist
    motorcyclist worker chef"""
)
PEOPLE = _set("person man woman") | CHILDREN | ROLES
_BIRDS = "bird duck goose swan pelican seagull gull pigeon parrot owl eagle heron crow hawk chicken"
ANIMALS = stems(
    f"""animal dog puppy cat kitten horse pony foal cow bull calf sheep lamb goat zebra giraffe
    elephant bear donkey deer {_BIRDS}"""
)
# What "the animal", say, can point back to.
KINDS = {
    "animal": ANIMALS,
    "bird": stems(_BIRDS),
    "dog": stems("puppy"),
    "cat": stems("kitten"),
    "vehicle": stems("car truck bus van train motorcycle taxi"),
    "car": stems("taxi sedan train"),
    "engine": stems("train"),
    "board": stems("surfboard skateboard snowboard"),
    "bicycle": stems("motorcycle"),
    "building": stems("house church tower station barn terminal"),
    "fruit": stems("apple banana orange"),
    "food": stems("plate pizza sandwich meal bowl dish tray"),
    "group": PEOPLE | ANIMALS,
    "herd": ANIMALS,
}
# A scene has these without their being introduced.
GIVEN = stems(
    """sky ground floor wall ceiling water grass snow street sidewalk curb background foreground
    distance room photo scene frame camera viewer sun day night weather horizon air sand top bottom
    side left right middle center front back edge corner end dark shade bank"""
)
# These too, where they only say where something else is: "beside the net".
FIXTURES = stems(
    """track platform runway tarmac court net path slope mountain tree building roof window door
    doorway entrance counter table railing lot lane wave scene crosswalk"""
)

_WORN = {
    "top": "shirt t-shirt jersey sweater sweatshirt hoodie jacket coat top blouse tunic",
    "legs": "pants shorts jeans trousers skirt leggings",
    "top legs": "wetsuit spacesuit jumpsuit suit dress uniform robe outfit clothes clothing",
    "head": "hat cap helmet visor bandana beanie",
    "hair": "hair",
    "feet": "shoes sneakers boots sandals",
}
WORN = {word: _set(places) for places, worn in _WORN.items() for word in worn.split()}
HIDES = stems("coat fur feathers wool plumage")  # their colour is the animal's
GROUNDS = stems("grass snow sand dirt gravel street water court")
