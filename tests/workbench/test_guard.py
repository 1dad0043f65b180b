import os
from base64 import b64encode

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from workbench.guard import Guard, framing_site


def guarded(password="pâté:1", **more):
    guard = Guard(PlainTextResponse("in"), ["paracap.example"], False, password, **more)
    return TestClient(guard, "http://localhost:7860")


def basic(pair):
    return "Basic " + b64encode(pair.encode()).decode()


@pytest.mark.parametrize(
    ("given", "status"),
    [
        (basic("ann:pâté:1"), 200),
        (basic(":pâté:1"), 200),
        (basic("Zoë:pa\u0302te\u0301:1"), 200),
        (basic("ann:pâté:1").replace("Basic", "basic"), 200),
        (basic("ann:pâté:1").replace("Basic", "Bearer"), 401),
        (basic("ann:pâté"), 401),
        (basic("ann:pâté:12"), 401),
        (basic("pâté:1"), 401),
        (basic("ann:"), 401),
        ("Basic " + b64encode(b"ann:\xff").decode(), 401),
        ("Basic a", 401),
        ("Basic é", 401),
        ("", 401),
    ],
)
def test_only_the_password_counts(given, status):
    reply = guarded().get("/", headers={"Authorization": given.encode()})
    assert reply.status_code == status
    assert (reply.text == "in") == (status == 200)
    assert ('charset="UTF-8"' in reply.headers.get("WWW-Authenticate", "")) == (status == 401)


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        ("http://localhost:7860", 200),
        ("https://paracap.example", 200),
        ("http://localhost:8000", 403),
        ("https://other.example", 403),
        ("null", 403),
    ],
)
def test_another_sites_page_cannot_use_a_visitors_password(origin, status):
    headers = {"Origin": origin, "Authorization": basic("ann:pâté:1")}
    assert guarded().post("/", headers=headers).status_code == status
    assert guarded(None).post("/", headers=headers).status_code == 200


def test_the_password_does_not_admit_an_unknown_host_name():
    headers = {"Host": "other.example", "Authorization": basic("ann:pâté:1")}
    assert guarded().get("/", headers=headers).status_code == 400


def test_the_policy_names_the_framing_sites():
    def ancestors(*sites):
        reply = guarded(None, frames=[framing_site(site) for site in sites]).get("/")
        return reply.headers["Content-Security-Policy"].partition("frame-ancestors ")[2]

    assert ancestors() == "'self'"
    assert (
        ancestors("https://A.example/", "http://*.b.example:81")
        == "'self' https://a.example http://*.b.example:81"
    )


@pytest.mark.parametrize(
    "site", ["*", "https://*", "a.example", "https://a.example/page", "https://a.example; b", ""]
)
def test_a_bad_framing_site_is_refused(paracap, site):
    outcome = paracap("serve", f"--allow-frame={site}")
    assert outcome.code == 2 and "--allow-frame takes a site" in outcome.err


@pytest.mark.parametrize(
    ("password", "cause"),
    [("", "is empty"), ("  ", "is empty"), ("sesame\n", "holds a line break")],
)
def test_a_password_that_no_one_could_give_is_refused(paracap, monkeypatch, password, cause):
    monkeypatch.setenv("PARACAP_PASSWORD", password)
    outcome = paracap("serve")
    assert outcome.code == 2 and f"PARACAP_PASSWORD {cause}" in outcome.err
    assert "sesame" not in outcome.err


def test_no_child_inherits_the_password(paracap, monkeypatch):
    seen = {}
    monkeypatch.setenv("PARACAP_PASSWORD", "sesame")
    monkeypatch.setattr("workbench.start.serve", lambda **given: seen.update(given | os.environ))
    assert paracap("serve").code == 0
    assert [name for name, value in seen.items() if value == "sesame"] == ["password"]
