"""A real browser, for the pages."""

import shutil

import pytest

import fitline


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("there is no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A phone's screen. Any error, or any request to the network, fails the test."""
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("request", lambda r: r.url.startswith(("data:", "file:")) or faults.append(r.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def show(page, tmp_path):
    """Fit a model, and open its report."""

    def show(data, formula=None, **options):
        model = fitline.fit(data, formula, **options)
        model.report(data, path := tmp_path / "report.html")
        assert path.stat().st_size < 2_000_000
        page.goto(path.as_uri())
        return model

    return show
