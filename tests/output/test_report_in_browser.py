"""The report can be read: on a phone, in the dark, on paper, and with names that are long."""

from itertools import combinations

import numpy as np
import pytest
from truth import EXAMPLES, mixed_table

HOUSES = (EXAMPLES / "houses.csv", "price ~ area * district + log(age)")
TEXTS = """plots => plots.map((plot) => [...plot.querySelectorAll("text")].map((text) => {
    const {left, right, top, bottom} = text.getBoundingClientRect();
    const size = parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a;
    return {words: text.textContent, left, right, top, bottom, size};
}))"""


def long_names():
    random = np.random.default_rng(0)
    level, x = random.integers(0, 30, 900), random.lognormal(12, 0.5, 900)
    name = "Regional distribution and fulfilment centre {:02} (northern operations and returns)"
    data = {
        "warehouse_that_dispatched_the_order_to_the_customer": [name.format(k) for k in level],
        "total_weight_of_all_the_parcels_in_the_shipment_in_grams": x,
        "cost_of_delivery_with_taxes_and_surcharges": x * (9 + level) + 1e6 * random.random(900),
    }
    return data, "{2} ~ {0} * {1}".format(*data)


def overlap(a, b):
    across = min(a["right"], b["right"]) - max(a["left"], b["left"])
    return across > 0 and min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]) > 3


@pytest.mark.parametrize("width", [390, 1_200])
@pytest.mark.parametrize("model", [HOUSES, long_names()], ids=["houses", "long names"])
def test_text_in_pictures_is_large_whole_and_apart(show, page, model, width):
    page.set_viewport_size({"width": width, "height": 800})
    show(*model)
    page.locator("details").evaluate_all("all => all.forEach((part) => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    plots = page.locator("svg.plot").evaluate_all(TEXTS)
    assert len(plots) >= 8
    for texts in plots:
        assert all(t["size"] >= 11 and t["left"] >= 0 and t["right"] <= width for t in texts)
        assert not [(a, b) for a, b in combinations(texts, 2) if overlap(a, b)]
        names = [text["words"] for text in texts if len(text["words"]) > 20]
        assert len(set(names)) == len(names)


def test_a_term_is_seen_with_its_interval_on_a_phone(show, page):
    model = show(*HOUSES)
    assert not page.locator("table.coefficients").is_visible()
    page.click("summary:text('Coefficients')")
    cells = page.locator("table.coefficients tbody tr").last.locator("th, td:visible").all()
    boxes = [cell.bounding_box() for cell in cells]
    assert all(box["width"] > 50 and box["x"] + box["width"] <= 390 for box in boxes)
    assert all(box["height"] < 25 for box in boxes)  # on one line
    assert cells[0].inner_text() == "area:district[suburb]"
    assert float(cells[-1].inner_text()) == pytest.approx(model.to_dict()["conf_high"][-1], 1e-3)


def brightness(page, selector, style):
    colour = page.locator(selector).first.evaluate(f"part => getComputedStyle(part).{style}")
    return np.mean([float(part) for part in colour[4:-1].split(",")])


@pytest.mark.parametrize(
    ("media", "scheme", "dark"),
    [("screen", "light", False), ("screen", "dark", True), ("print", "dark", False)],
)
def test_pictures_follow_the_colours_of_the_page(show, page, media, scheme, dark):
    page.emulate_media(media=media, color_scheme=scheme)
    show(*HOUSES)
    paper = brightness(page, "body", "backgroundColor")
    assert (paper < 128) == dark
    for label in ("suburb", "fitted value"):
        assert abs(brightness(page, f"svg text:text('{label}')", "fill") - paper) > 130


def test_printing_unfolds_the_tables(show, page):
    show(*HOUSES)
    page.pdf()
    assert page.locator("table.coefficients").is_visible()


@pytest.mark.parametrize(
    "name", ["面積と地区", "<script>window.ran = 1</script>", "$a_$ &amp;", "_x"]
)
def test_names_are_text_in_the_readers_own_font(show, page, name):
    data = mixed_table(0)
    levels = np.where(data["h"] == "no", name, "other level")
    show({name: data["a"], "b": data["b"], "h": levels, "y": data["y"]}, f"y ~ `{name}` * h + b")
    assert page.evaluate("window.ran") is None
    assert f"unit of {name}," in page.inner_text("#answer")
    assert name in page.locator("#effects svg text").all_text_contents()
    family = "part => getComputedStyle(part).fontFamily"
    assert page.locator("svg text").first.evaluate(family) == page.locator("body").evaluate(family)
