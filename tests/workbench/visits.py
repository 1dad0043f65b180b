"""What a visitor does on Explore and Compare."""

import json

from playwright.sync_api import expect

from tests.workbench.support import as_file, csv_rows, download

MARKUP = "<img src=x onerror=alert(1)> **bold**"
TWO_FILES = "/compare?systems=2&a_from=A+predictions+file&b_from=A+predictions+file"


def upload(page, label, *files, index=0):
    """Files are paths, or pairs of a name and text or JSON content."""
    given = [
        as_file(file[0], file[1] if isinstance(file[1], str) else json.dumps(file[1]))
        if isinstance(file, tuple)
        else file
        for file in files
    ]
    field = page.get_by_test_id("stFileUploader").filter(has_text=label).nth(index)
    field.locator("input").set_input_files(given)
    expect(field.get_by_test_id("stFileChip").first).to_be_attached()


def compare_files(page, references, *systems):
    upload(page, "References", ("truth.json", references))
    for index, system in enumerate(systems):
        upload(page, "Predictions", system, index=index)
    expect(page.locator("th", has_text="B − A")).to_be_attached()


def table_rows(page, index):
    return csv_rows(download(page, "Download CSV", index))


def settled(page):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
