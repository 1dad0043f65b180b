import base64
import io
import pickle
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from PIL import ExifTags, Image

from core import Pipeline, Settings
from core.pipeline import Caption
from core.selection.results import ScoredSentence, Selection
from tests.support import ball_photo

TAG = "<script>alert(1)</script>"
TEXT = "A red ball lies on a floor. The floor is grey."


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text

    def photos(self):
        return [base64.b64decode(a["src"].split(",")[1]) for tag, a in self.tags if tag == "img"]

    def is_self_contained(self):
        links = [a[name] for _, a in self.tags for name in ("src", "href") if name in a]
        has_script = any(tag == "script" for tag, _ in self.tags)
        return all(link.startswith("data:") for link in links) and not has_script


@pytest.fixture
def model(tmp_path):
    (tmp_path / "candidates.txt").write_text(TEXT)
    return f"text:{tmp_path / 'candidates.txt'}"


def test_a_folder_gives_one_page_without_its_photos_tags(paracap, model, tmp_path):
    folder, exif = tmp_path / "photos", Image.Exif()
    folder.mkdir()
    exif[ExifTags.Base.Artist], exif[ExifTags.Base.Orientation] = "a secret", 6
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "a secret"
    ball_photo("red").resize((2000, 1000)).save(folder / "a&lt;.jpg", exif=exif, comment="a secret")
    ball_photo("blue").save(folder / "кошка.png")
    (folder / "z.jpg").write_text("words")
    options = ("--model", model, "--method=greedy", "--prefix", TAG, "--format=html")
    done = paracap("caption", folder, *options)
    page = Page(done.out)
    assert done.code == 1
    assert done.out.startswith("<!doctype html>")
    assert page.is_self_contained()
    assert page.text.count(f"{TAG} {TEXT}") == 2
    assert all(name in page.text for name in ("a&lt;.jpg", "кошка.png", "z.jpg: not a photo"))
    tagged, _ = page.photos()
    assert b"secret" not in tagged
    assert Image.open(io.BytesIO(tagged)).size == (320, 640)  # upright

    paracap("caption", folder, *options, "--output", tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == done.out


def test_the_page_has_the_paragraph_in_its_order_and_every_reason():
    late = ScoredSentence(
        1, 2, "A <b> sits.", {"truth": 0.2}, 2.5, True, "Best.", ("sits",), f"A {TAG} sits."
    )
    early = ScoredSentence(0, 1, "It is red.", {"truth": 0.9}, 2.0, True, "Second best.")
    loser = ScoredSentence(0, 2, "No.", {"truth": 0.1}, 0.25, False, f"Lost to {TAG}")
    selection = Selection((late, early), (early, loser, late), (), (f"Beware {TAG}",))
    caption = Caption.of(selection, Settings(method="checked", suffix="$1 & $2"))
    html = replace(caption, image=TAG, model=TAG)._repr_html_()
    page = Page(html)
    assert page.is_self_contained()
    assert caption.text in page.text
    assert page.text.index("Best.") < page.text.index("Second best.")
    assert all(text in page.text for text in (loser.verdict, "0.25", "Beware", late.cut_from))
    assert '<span class="pc-suspect">sits.</span>' in html


def test_a_notebook_gets_the_photo_and_keeps_its_own_styles(model):
    photo = ball_photo("red")
    photo.info["comment"] = b"a secret"
    caption = Pipeline(model).caption(photo, method="greedy")
    html = pickle.loads(pickle.dumps(caption))._repr_html_()
    page = Page(html)
    [shown] = page.photos()
    assert Image.open(io.BytesIO(shown)).size == photo.size
    assert b"secret" not in shown
    assert TEXT in page.text
    assert not {"html", "body", "meta"} & {tag for tag, _ in page.tags}
    selectors = re.findall(r"([^{}]+)\{", re.search("<style>(.*)</style>", html, re.S)[1])
    assert len(selectors) > 10
    for selector in (one for one in selectors if "@media" not in one):
        assert re.fullmatch(r"\s*\.paracap-result [^,]*", re.sub(r"\(.*\)", "", selector))
