import pytest
from playwright.sync_api import expect

from core import evaluate
from core.papers.report import Report, Section
from tests.support import paragraph_of
from tests.workbench.support import choose, type_in
from tests.workbench.visits import MARKUP, TWO_FILES, compare_files, settled, table_rows, upload

TRUTH = {str(i): paragraph_of(f"colour{i}") for i in range(12)}
PLAIN = dict.fromkeys(TRUTH, "A ball lies there.")


def test_compare_opens_on_the_examples_and_scores_uploaded_files(visit, scorer):
    opened = visit("/compare?a_model=updown&b_model=updown&c_model=updown")
    expect(opened.get_by_text("Length and diversity")).to_be_visible()
    page, better = visit(TWO_FILES), TRUTH | {"5": f"Zebras graze {MARKUP}."}
    compare_files(page, TRUTH, ("plain.json", PLAIN), ("better.json", better))
    expect(page.get_by_text("left out until you upload")).to_have_count(0)
    expect(page.get_by_text("Metrics on 12 images")).to_be_visible()
    meteor = table_rows(page, 0)[0]
    assert meteor["Metric"] == "METEOR"
    assert meteor["B − A"].endswith("*")

    page.get_by_role("tab", name="Paragraphs").click()
    expect(page.locator(".pc-example").first).to_contain_text(MARKUP)  # the worst comes first
    type_in(page, "With the word", "colour7")
    expect(page.locator(".pc-example")).to_have_count(1)
    page.get_by_role("tab", name="Words").click()
    expect(page.get_by_text("1 words only in A")).to_be_visible()


def test_compare_pairs_by_file_name_and_reads_own_columns(visit):
    page = visit(TWO_FILES)
    colours = ["red", "green", "blue"]

    def table(header, order):  # the ids only count the rows
        rows = (f"{n},{colour}.jpg,{paragraph_of(colour)}" for n, colour in enumerate(order))
        return "\n".join([header, *rows])

    upload(page, "References", ("truth.csv", table("image_id,file_name,Notiz", colours)))
    expect(page.locator(".pc-error")).to_contain_text("'Notiz'")
    type_in(page, "Text column", "Notiz")
    expect(page.locator(".pc-error")).to_have_count(0)
    upload(page, "Predictions", ("mine.csv", table("image_id,file_name,caption", colours[::-1])))
    expect(page.get_by_text("Metrics on 3 images")).to_be_visible()
    bleu = next(r for r in table_rows(page, 0) if r["Metric"] == "BLEU-4")
    assert bleu["A: mine.csv"].startswith("100.0")


def test_compare_opens_a_report(visit, tmp_path):
    Report(
        "A setting.", [Section("A sweep", "A note.", [{"α": 0, "METEOR": 1.0}], ["α", "METEOR"])]
    ).save(tmp_path)
    page = visit("/compare?view=Papers'+tables")
    type_in(page, "A report's folder", str(tmp_path))
    expect(page.get_by_text("A sweep")).to_be_visible()
    expect(page.locator(".scatterlayer .point")).to_have_count(1)


def test_words_are_counted_as_evaluate_counts_them(visit, scorer):
    odd = TRUTH | {
        "3": "A red/white t-shirt isn't a two-tone, 3.5ft (gonna) kite... U.S.A's e-mail."
    }
    page = visit(TWO_FILES)
    compare_files(page, TRUTH, ("plain.json", PLAIN), ("odd.json", odd))
    wanted, row = evaluate(odd, TRUTH, metrics=["diversity"]), table_rows(page, 1)[1]
    assert wanted["unique_words"] != evaluate(odd)["unique_words"]  # Java's tokens are not spaCy's
    assert int(row["unique_words"]) == wanted["unique_words"]
    for figure in ("words_per_paragraph", "repeated_trigrams", "unique_words_per_paragraph"):
        assert float(row[figure]) == pytest.approx(wanted[figure])
    page.get_by_role("tab", name="Words").click()
    growth = page.locator(".js-plotly-plot").filter(has_text="Vocabulary growth")
    assert growth.evaluate("plot => plot.data[1].y.at(-1)") == wanted["unique_words"]


def test_two_files_are_compared_alone_and_whole(visit):
    page = visit("/compare?a_from=A+predictions+file&b_from=A+predictions+file&view=Words")
    long = "predictions_of_the_run_with_a_long_name_" * 2
    upload(page, "References", ("truth.json", TRUTH))
    upload(page, "Predictions", (f"{long}1.json", PLAIN))
    upload(page, "Predictions", (f"{long}2.json", TRUTH), index=1)
    expect(page.get_by_text("System C")).to_have_count(0)
    expect(page.get_by_text(f"words only in B: {long}2.json")).to_be_visible()

    choose(page, "One", f"B: {long}2.json")
    choose(page, "The other", "References")
    expect(page.get_by_text("0 words only in References")).to_be_visible()
    upload(page, "Predictions", ("new.json", PLAIN | {"1": "Zebras graze."}), index=1)
    expect(page.get_by_text("3 words only in B: new.json")).to_be_visible()  # still that pair

    page.get_by_role("tab", name="Scores").click()
    metrics = page.locator(".pc-table").first
    expect(metrics.locator("th")).to_have_text(
        ["Metric", f"A: {long}1.json", "B: new.json", "B − A"]
    )
    assert metrics.evaluate("table => table.scrollWidth <= table.clientWidth")


def test_a_second_system_follows_the_first_and_a_bad_file_spares_the_other(visit):
    page = visit("/compare?view=Papers'+tables")
    choose(page, "From", "A predictions file")
    expect(page.get_by_text("System C")).to_have_count(0)
    upload(page, "Predictions", ("good.json", TRUTH), index=1)
    upload(page, "Predictions", ("bad.json", "{"))
    expect(page.locator(".pc-error")).to_contain_text("bad.json")
    settled(page)
    upload(page, "Predictions", ("plain.json", PLAIN))
    page.get_by_role("tab", name="Scores").click()
    expect(page.locator("th", has_text="B: good.json")).to_be_visible()


def test_chair_comes_with_a_file_of_objects(visit):
    page, objects = visit(TWO_FILES), {image: ["sports ball"] for image in TRUTH}
    inventing = PLAIN | dict.fromkeys("012", "A zebra kicks a ball.")
    compare_files(page, TRUTH, ("plain.json", PLAIN), ("zebras.json", inventing))
    page.get_by_text("More metrics").click()
    upload(page, "Objects", ("objects.json", objects))
    expect(page.locator("tr", has_text="CHAIRs").locator("td").nth(2)).to_contain_text("25.0 (")
