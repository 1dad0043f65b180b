import shutil

import pytest

from core.papers import penalty_tables, reproduce, selection_tables
from core.papers.report import Report
from core.sources.writer import Writer
from core.support.errors import ParacapError
from core.training.tasks import train
from tests.support import CPU


def test_reproduce_trains_what_it_lacks_and_resumes(
    balls, ball_run, scorer, tmp_path, paracap, monkeypatch
):
    monkeypatch.setattr(selection_tables, "THRESHOLDS", [0.5, 2.25, 4.0])
    monkeypatch.setattr(reproduce, "Study", lambda *given: penalty_tables.Study(*given, scorer))
    data, out = shutil.copytree(balls.folder, tmp_path / "data"), tmp_path / "out"
    command = [
        "reproduce",
        "--data",
        data,
        "--out",
        out,
        "--preset",
        "quick",
        "--xe",
        ball_run,
        "--consensus",
        ball_run,
    ]
    assert paracap(*command).code == 0
    assert sorted(run.name for run in (out / "runs").iterdir()) == [
        "language",
        "scst",
        "scst-plain",
    ]
    report = Report.open(out / "report.json")
    sections = {section.title: section for section in report.sections}
    first = sections["Melas-Kyriazi et al., Table 1"].rows[0]
    assert (first["System"], round(first["BLEU-4"]), first["Paper's METEOR"]) == ("XE", 100, 13.66)
    assert "decoding only" in sections["Melas-Kyriazi et al., Table 2"].note
    assert len(sections["Kanani et al., Table VI"].rows) == 5
    assert sections["Yardsticks"].rows[2]["BLEU-4"] < first["BLEU-4"]  # swapped photos
    assert (out / "report.html").read_text(encoding="utf-8").count('class="plotly-graph-div"') == 3

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "write", None)  # nothing may be sampled or trained again
        patch.setattr(reproduce, "train", None)
        assert paracap(*command).code == 0
    assert Report.open(out / "report.json") == report

    assert paracap(*command, "--train-alphas").code == 0
    assert (out / "runs" / "scst-10" / "best").is_dir()
    assert "One SCST model was trained for each α" in (out / "report.md").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(
    ("preset", "changes", "xe", "why"),
    [
        ("small", {}, "same", "its preset is quick, not small"),
        ("quick", {"alpha": 5}, "same", "its alpha is 5.0, not 2.0"),
        ("quick", {}, "updown-xe", "it started from"),
    ],
)
def test_a_finished_run_with_other_settings_is_refused(
    balls, ball_run, tmp_path, monkeypatch, preset, changes, xe, why
):
    monkeypatch.setattr(reproduce.java, "has_java", lambda: True)
    run = tmp_path / "runs" / "scst"
    train("scst", balls.folder, run, CPU, init=str(ball_run), preset="quick", changes=changes)
    given = {"language": "language", "xe": str(ball_run) if xe == "same" else xe}
    with pytest.raises(ParacapError, match=why):
        reproduce.reproduce(balls.folder, tmp_path, given, preset=preset, device="cpu")
