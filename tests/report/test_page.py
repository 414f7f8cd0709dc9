"""The page in headless Chromium, with the network off."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from toy_data import commuter_city

from umsd.evaluation.presentation.palette import BLANK, GROUP_COLOURS
from umsd_env.data import DEFAULT_PERIODS
from umsd_env.simulator import built_in_city

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")

COUNT_COLOURS = """() => {
  const canvas = document.querySelector("#map canvas"), counts = {};
  const pixels = new DataView(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer);
  for (let at = 0; at < pixels.byteLength; at += 4) {
    counts[pixels.getUint32(at)] = (counts[pixels.getUint32(at)] ?? 0) + 1;
  }
  return Object.entries(counts).map(([rgba, n]) => ["#" + Number(rgba).toString(16).padStart(8, "0"), n]);
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_page(browser):
    """Open a report. Afterwards, it must have raised no error and asked for no other file."""
    page, complaints = browser.new_page(offline=True, viewport={"width": 1366, "height": 768}), []
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("console", lambda message: complaints.append(message.text) if message.type == "error" else None)
    page.on("request", lambda request: None if request.is_navigation_request() else complaints.append(request.url))

    def open_report(report):
        page.goto(report.page.as_uri())
        return page

    yield open_report
    page.close()
    assert complaints == []


def painted(page):
    """The opaque colours that cover a visible part of the map."""
    return {rgba[:7] for rgba, pixels in page.evaluate(COUNT_COLOURS) if rgba.endswith("ff") and pixels > 300}


def point_at(page, xy):
    x, y = page.evaluate("(xy) => Object.values(cityMap.map.latLngToContainerPoint(toLatLng(xy)))", xy.tolist())
    page.locator("#map").hover(position={"x": x, "y": y}, force=True)
    return page.locator(".hover")


def test_the_switches_change_the_map_the_hover_and_the_cards(open_page, odd_report):
    page, area = open_page(odd_report), odd_report.areas.stop_area[8]
    for kind, period, heading in [("Role", "Weekend", "roles at weekends"), ("Type", "Weekday", "types on weekdays")]:
        page.get_by_role("button", name=f"{kind}s", exact=True).click()
        page.get_by_role("button", name=period, exact=True).click()
        found = odd_report.structure[period.lower()]
        hover = point_at(page, odd_report.dataset.stops.xy[8])
        expect(hover).to_contain_text(f"{kind} {getattr(found, f'{kind.lower()}s').area[area] + 1}:")
        expect(hover).to_contain_text(f"Cards{found.cards[area]}")
        expect(page.get_by_role("heading", name=f"The 3 {heading}")).to_be_visible()
        expect(page.locator("article:visible")).to_have_count(3)
        assert painted(page) >= set(GROUP_COLOURS[:3])
    expect(page.locator(".leaflet-control-scale-line")).to_have_text(("500 m",))


def test_the_legend_singles_out_a_group_and_goes_to_it(open_page, odd_report):
    page = open_page(odd_report)
    zoom = page.evaluate("cityMap.map.getZoom()")
    page.locator("[data-group='1']:visible").hover()
    assert painted(page) & set(GROUP_COLOURS) == {GROUP_COLOURS[1]}
    page.locator("[data-group='1']:visible").click()
    page.locator(".leaflet-zoom-anim").wait_for(state="detached")
    page.get_by_title("Show the whole city").click()
    assert page.evaluate("cityMap.map.getZoom()") == pytest.approx(zoom)


def test_names_that_look_like_code_stay_text(open_page, odd_report):
    page = open_page(odd_report)
    expect(point_at(page, odd_report.dataset.stops.xy[8])).to_contain_text(odd_report.odd_text)
    for selector in (".kicker", "article:visible", ".landmark"):
        expect(page.locator(selector).first).to_contain_text(odd_report.odd_text)
    assert page.evaluate("window.ran") is None
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    expect(page.locator("nav")).to_contain_text("Synthetic data")


def test_the_page_fits_a_narrow_screen_and_paper(open_page, odd_report):
    page = open_page(odd_report)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert painted(page) >= set(GROUP_COLOURS[:3])
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    for media, width in (("screen", 420), ("print", 688)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_lines_can_be_turned_off(open_page, report_on):
    page = open_page(report_on(built_in_city(), periods=DEFAULT_PERIODS[:1]))
    with_lines = painted(page)
    page.get_by_label("Rail lines").uncheck()
    assert with_lines - painted(page) == {"#1c2430"}


def test_without_structure_the_map_stays_grey(open_page, report_on, tmp_path):
    page = open_page(report_on(commuter_city(tmp_path, days=3, noise=1), has_structure=False))
    assert BLANK in painted(page)
    assert painted(page).isdisjoint(GROUP_COLOURS)
    expect(page.locator(".notice:visible")).to_contain_text("No clear types on weekdays")
