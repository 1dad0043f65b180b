"""COCO's 80 object classes, and where a text names one."""

from __future__ import annotations

import re
from functools import cache

from core.formats.text import is_word, stop_words, tokens

# A class, then its other names. Regular plurals are added.
_NAMES = """
person: people, man, men, woman, women, boy, girl, child, children, kid, baby, toddler, infant,
  adult, lady, guy, gentleman, gentlemen, teenager, player, skier, snowboarder, surfer, skater,
  skateboarder, rider, cyclist, bicyclist, biker, motorcyclist, jockey, batter, catcher, umpire,
  referee, goalkeeper, spectator, pedestrian, passenger, driver, pilot, worker, chef, vendor,
  officer, policeman, policemen, soldier, student, tourist, bride, groom, cowboy, crowd, shopper,
  customer, traveler, swimmer, athlete, photographer, farmer, firefighter, businessman, someone,
  mother, father, onlooker, baseball player, tennis player;
bicycle: bike; car: sedan, taxi, suv, minivan, van, jeep, hatchback, limousine, automobile;
motorcycle: motorbike, motor bike, dirt bike, scooter, moped;
airplane: aeroplane, plane, jet, airliner, jetliner, aircraft, biplane, seaplane, jet plane;
bus: busses, minibus; train: locomotive, tram, streetcar, train car, rail car, freight car,
  passenger car, subway car, tank car, cargo car, boxcar;
truck: pickup, pickup truck, lorry, fire engine, firetruck;
boat: ship, sailboat, canoe, kayak, ferry, yacht, motorboat, speedboat, rowboat, tugboat, barge;
traffic light: traffic signal, stoplight, stop light; fire hydrant: hydrant; stop sign;
parking meter; bench;
bird: duck, goose, geese, swan, pigeon, seagull, gull, parrot, owl, eagle, hawk, crow, sparrow,
  pelican, heron, flamingo, ostrich, penguin, peacock, hen, rooster, hummingbird, dove;
cat: kitten, kitty; dog: puppy, pup, terrier, retriever, poodle, bulldog, beagle, pug, collie,
  labrador, husky, dachshund, chihuahua;
horse: pony, foal, stallion, mare; sheep: lamb, ram, ewe; cow: cattle, bull, calf, calves, ox, oxen;
elephant; bear: panda, grizzly; zebra; giraffe; backpack: rucksack, knapsack; umbrella: parasol;
handbag: purse; tie: necktie, bowtie; suitcase: luggage, briefcase; frisbee: flying disc;
skis: ski; snowboard: snow board;
sports ball: ball, a baseball, a football, a basketball, a volleyball; kite;
baseball bat: bat; baseball glove: mitt; skateboard: skate board; surfboard: surf board;
tennis racket: racket, racquet; bottle; wine glass: wineglass, goblet, glass of wine;
cup: mug, teacup; fork; knife: knives; spoon; bowl; banana; apple;
sandwich: burger, hamburger, cheeseburger; orange; broccoli; carrot; hot dog: hotdog; pizza;
donut: doughnut; cake: cupcake, cheesecake; chair: armchair, stool, recliner;
couch: sofa, loveseat; potted plant: houseplant, house plant; bed;
dining table: table, diningtable, desk; toilet: urinal, toilet bowl;
tv: television, monitor, tvmonitor, computer screen; laptop: notebook computer; mouse: mice;
remote: remote control, controller; keyboard; cell phone: phone, cellphone, smartphone;
microwave: microwave oven; oven: stove, stovetop; toaster: toaster oven; sink;
refrigerator: fridge; book; clock; vase; scissors;
teddy bear: teddy, stuffed bear, stuffed animal, toy bear;
hair drier: hair dryer, hairdryer, blow dryer; toothbrush: tooth brush
"""
# Phrases that name no class, though a word of theirs does.
_OTHER_THINGS = """dog park, car park, hot dog stand, flower bed, truck bed, river bed,
jet ski, oven mitt, cable car, zip tie, railroad tie, dog bed, cat bed, cake batter, dvd player,
record player, remote area, hot dog cart, its bed"""
# Before one of these, a name only says which kind: "bus stop", "toilet paper", "ski slope".
_KINDS = frozenset(
    """stop station track tracks platform yard lane route paper box boxes cutter pad rack
    slope slopes lift pole poles resort boots suit jacket goggles trail juice sauce peel
    food ramp shelf shelves case booth tree trees print cloth game field""".split()
)
_OF_A_KIND = frozenset("baby adult mother passenger".split())  # "baby elephant", "passenger train"
_COLOURS = frozenset("red yellow green blue purple pink brown black white gray grey tan".split())
_AT_REST = frozenset("sits sitting lies lying rests resting flies flying slice slices half".split())
_QUOTED = re.compile(r'["“][^"“”]*["”]')


def _forms(name: str) -> list[tuple[str, ...]]:
    stem = re.sub(r"(?<=[^aeiou])y$", "ie", name) + "e" * name.endswith(("s", "sh", "ch", "x"))
    return [tuple(form.split()) for form in (name, stem + "s")]


@cache
def _phrases() -> dict[tuple[str, ...], str]:
    found = {form: "" for name in _OTHER_THINGS.split(",") for form in _forms(name.strip())}
    for entry in _NAMES.split(";"):
        names = [" ".join(name.split()) for name in re.split("[:,]", entry)]
        found |= {form: names[0] for name in names for form in _forms(name)}
    return found


def class_named(name: str) -> str:
    """The class that has this name or synonym, or ""."""
    return _phrases().get(tuple(name.lower().replace("_", " ").split()), "")


def _is_noun(before: str, rest: tuple[str, ...]) -> bool:
    """For "orange" and "a baseball", which more often describe something else."""
    after, then = (*rest, ".", ".")[:2]
    describes = is_word(after) and after not in stop_words() and after not in _AT_REST
    another_colour = after in ("and", ",", "or") and then in _COLOURS
    return before in ("a", "an", "the", "one", "sliced", "peeled") and not (
        describes or another_colour
    )


def _names_an_object(before: str, phrase: tuple[str, ...], rest: tuple[str, ...]) -> bool:
    after = rest[0] if rest else ""
    if before in ("no", "without") or after in _KINDS:
        return False
    if phrase[-1] in _OF_A_KIND:
        return not class_named(after)
    return phrase != ("orange",) or _is_noun(before, rest)


def mentions(text: str) -> list[str]:
    """The class of each mention, in order. Quoted text and "no cars" mention nothing."""
    words, found, start = tokens(_QUOTED.sub(",", text)), [], 0
    while start < len(words):
        size = next((n for n in (3, 2) if words[start : start + n] in _phrases()), 1)
        if words[start] == "a" and not _is_noun("a", words[start + 2 :]):
            size = 1
        phrase, before = words[start : start + size], words[start - 1] if start else ""
        start += size
        if (name := _phrases().get(phrase)) and _names_an_object(before, phrase, words[start:]):
            found.append(name)
    return found
