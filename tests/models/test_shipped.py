"""The committed weights keep the promises of their cards."""

import re

import pytest

from core.datasets.dataset import Item
from core.datasets.subjects import PhotoSubject
from core.formats.collections import read_source
from core.formats.photos import load_photo
from core.models.catalogue import SHIPPED
from core.models.checkpoint import load_model
from core.models.language import LanguageDiscriminator
from core.papers import published
from core.pipeline import Pipeline
from core.selection.engine import load_engine
from core.settings import FAST_MODEL, Settings
from core.training.drawings import draw
from core.training.language import hard_accuracy, usable_sentences
from tests.support import CPU, SHARED, needs_shared
from workbench.examples import examples


@pytest.fixture(scope="module")
def discriminator():
    return load_model("language", LanguageDiscriminator, CPU)


def test_the_discriminator_ranks_the_papers_probes(discriminator):
    good, bad = (
        discriminator.rate(list(own)) for own in (published.GOOD_SENTENCES, published.BAD_SENTENCES)
    )
    assert sum(one > other for one in good for other in bad) >= 32


def test_a_sentences_score_does_not_depend_on_its_batch(discriminator):
    texts = list(published.BAD_SENTENCES)
    assert discriminator.rate(texts) == pytest.approx(
        [discriminator.rate([t])[0] for t in texts], abs=1e-4
    )


@needs_shared
def test_the_discriminator_is_accurate_on_unseen_paragraphs(discriminator):
    entries = read_source(SHARED / "data" / "stanford-mini").entries
    items = [Item(entry.id, "test", entry.paragraphs) for entry in entries if entry.split == "test"]
    assert not any(item.fingerprints & discriminator.seen for item in items)
    assert hard_accuracy(discriminator, usable_sentences(items))["accuracy"] >= 90


def test_relatedness_tells_true_from_false():
    subject = PhotoSubject.of(load_photo(examples()[0].path), CPU)

    def rate(text):
        return load_engine(CPU).ratings("rs", [text], Settings(), subject)[0].value

    true = rate("A cup of coffee sits on a red saucer.")
    assert true > 0.5 > rate("A dog runs on the grass.")
    assert true > rate("A cup of coffee sits on a blue saucer.")


def test_each_model_has_a_card_and_all_stay_small():
    assert all((folder / "README.md").exists() for folder in SHIPPED.iterdir() if folder.is_dir())
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 100e6


@pytest.mark.parametrize(("seed", "names"), [(1101, "chart|graph"), (1103, "silhouette")])
def test_the_default_names_the_kind_of_a_drawing_that_it_has_not_seen(seed, names):
    caption = Pipeline().caption(draw(seed).image)
    assert re.search(names, caption.text)
    assert len(caption.text.split()) <= 30


def test_the_instant_model_writes_short_sound_sentences_of_the_examples():
    pipeline, sound = Pipeline(FAST_MODEL), load_model("language-brief", LanguageDiscriminator, CPU)
    captions = [pipeline.caption(example.path) for example in examples()]
    written = [part.text for caption in captions for part in caption.parts]
    assert " cat " in captions[1].parts[0].text and len(written) >= 2 * len(captions)
    assert max(len(text.split()) for text in written) <= 12
    assert sum(score < 0.5 for score in sound.rate(written)) <= 1
