"""The HTML report of an experiment, in Chromium."""

import pytest

pytestmark = pytest.mark.heavy
MARKUP = "</script><img src=x onerror=alert(1)> **no**"


def test_the_page_plots_quality_against_cost_and_shows_answers_as_text(shop, page):
    from playwright.sync_api import expect

    shop.run("experiment", "--output", "report.html", env={"EXCUSE": MARKUP})
    page.goto((shop.root / "report.html").as_uri())

    expect(page.get_by_role("table", name="Variants", exact=True)).to_contain_text("no worse by more than 10 points")
    large, cheap, tiny = (
        page.locator(".point", has_text=name).locator("circle").bounding_box() for name in ("large", "cheap", "tiny")
    )
    assert cheap["x"] == tiny["x"] < large["x"]
    assert cheap["y"] == large["y"] < tiny["y"]
    grid = page.get_by_role("table", name="Scenarios by variants")
    expect(grid.locator("tbody tr")).to_have_count(20)
    grid.get_by_role("button", name="order-2", exact=True).click()
    expect(grid.locator(".answers .text:not(.cause)")).to_have_text(
        ["Refunded by large.", "Refunded by cheap.", MARKUP]
    )
