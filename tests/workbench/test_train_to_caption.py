import shutil

from playwright.sync_api import expect

from tests.support import write_ball_photos
from tests.workbench.support import choose, pick, type_in


def test_a_zip_of_photos_becomes_a_model_on_the_caption_page(visit, tmp_path):
    photos = write_ball_photos(tmp_path / "balls", 12)
    page = visit("/train?view=Prepare+data")
    page.locator("input[type=file]").set_input_files(
        shutil.make_archive(str(photos), "zip", photos)
    )
    expect(page.get_by_text("12 images with text, 12 of them with a photo")).to_be_visible()
    page.get_by_role("button", name="Prepare", exact=True).click()
    page.get_by_role("button", name="Train on it").click()
    choose(page, "Preset", "quick")
    expect(page.get_by_test_id("stCode")).to_contain_text("--preset quick")
    type_in(page, "Epochs", "60")
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_text("xe-1 is now in every model list")).to_be_visible()

    page = visit("/caption/")
    expect(page.locator("#pc-paragraph")).to_be_visible()
    pick(page, "Model", "xe-1")
    expect(page.locator("#pc-paragraph")).to_contain_text("ball lies on the floor")
