"""The viewer and the service's front page, in headless Chromium."""

import json
import os
import shutil
from dataclasses import replace

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from pagefork import Document
from pagefork.dataset import Dataset
from pagefork.dataset.writer import LabelledPaper, PaperOutcome
from pagefork.page import Box, Page, Region, Timing
from pagefork.pipelines.cli import main
from tests.support import samples
from tests.support.service import KEY, serving

SCRIPT = "</script><script>document.title='run'</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def chromium():
    if not shutil.which("chromedriver"):
        pytest.skip("needs chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--window-size=1400,1000", "--no-proxy-server", *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


class Browser:
    def __init__(self, driver):
        self.driver, self.refusals = driver, 0

    def open(self, url):
        self.url = url
        self.driver.get(url)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def text(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent).join('|')", selector
        )

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()


@pytest.fixture
def browser(chromium):
    chromium.get_log("performance")
    yield (browser := Browser(chromium))
    errors = [entry["message"] for entry in chromium.get_log("browser") if entry["level"] != "DEBUG"]
    assert len(errors) == browser.refusals and all("status of 40" in error for error in errors), errors
    events = (json.loads(entry["message"])["message"] for entry in chromium.get_log("performance"))
    asked = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert browser.url in asked and all(url.startswith((browser.url, "data:")) for url in asked)


def view(browser, tmp_path, *words):
    main(["view", *map(str, words), "-o", str(tmp_path / "view.html")])
    browser.open((tmp_path / "view.html").as_uri())


def test_a_dataset_opens_on_its_summary_and_a_box_marks_its_content(browser, examples_dataset, tmp_path):
    dataset = shutil.copytree(examples_dataset, tmp_path / "dataset")
    with samples.dataset_writer(dataset) as writer:
        writer.fail(PaperOutcome("lost", "0", reason="TeX stopped: File `a.cls' not found"))
        writer.save_failures()
    pages = list(Dataset(str(dataset)).labels())
    view(browser, tmp_path, dataset)
    assert all(fact in browser.text("#summary") for fact in ("75.0%yield: 3 papers labelled, 1 failed", "TeX stopped"))
    assert f"formula{sum(r.category == 'formula' for page in pages for r in page.regions)}" in browser.text(".counts")

    formula = next(block for block in pages[0].blocks if block.category == "formula")
    browser.all(".box[data-category=formula]")[0].click()
    (math,) = browser.all(".entry.marked math")
    assert math.size["width"] > 20 and f"{formula.source.file}:{formula.source.line}" in browser.text("#detail")
    browser.press(Keys.DOWN)
    assert browser.text("#detail").startswith(f"{formula.order + 2} ")
    browser.press(Keys.RIGHT)
    assert browser.text("#place") == f"2 of {len(pages)}"

    Select(browser.all("#paper")[0]).select_by_value("sorting")
    Select(browser.all("#category")[0]).select_by_value("table_cell")
    assert "sorting_" in browser.text(".side h2") and browser.text("#place") == "1 of 1"
    assert len(browser.all(".box:not(.dim)")) == len(browser.all(".entry td, .entry th")) > 0


def test_what_a_paper_says_stays_text(browser, tmp_path):
    formula = r"\text{<script>x</script>} \href{javascript:alert(1)}{a} \style{background:url(//a.test)}{b}"
    contents = [
        ("text", f"{SCRIPT} $\\text{{{SCRIPT}}}$"),
        ("code", SCRIPT),
        ("formula", formula),
        ("formula", "\\frac{"),
    ]
    contents.append(("tabular", f"<table><tr><td onclick='alert(1)'>&lt;b&gt;{SCRIPT}</td></tr></table>"))
    blocks = tuple(Region(i, kind, Box(0, i / 9, 1, i / 9 + 0.1), i, text) for i, (kind, text) in enumerate(contents))
    png = samples.label(samples.document(r"\verb|<script>alert(1)</script>|"), name=SCRIPT).pages[0]
    pages = [png, (Page("b", 1, 600, 800, blocks, (SCRIPT,)), png[1])]
    view(browser, tmp_path, samples.write_dataset(tmp_path / "d", {SCRIPT: LabelledPaper(None, pages)}))
    assert "<script>alert(1)</script>" in browser.text(".content") and SCRIPT in browser.text("#paper")
    Select(browser.all("#problem")[0]).select_by_value("any problem")
    assert browser.text(".content").count(SCRIPT) >= 2 and browser.text(".problems") == SCRIPT
    assert not browser.all("main :is(script, a, b:not(#summary b), [href], [onclick], .content img, math [style])")
    assert browser.driver.title == "d"


def test_a_result_has_its_timeline_and_the_worst_page_comes_first(browser, tmp_path):
    (tmp_path / "a.pdf").write_bytes(samples.strip_pdf(*samples.WORDS))
    truth = [Page(f"a_{index}", index, 200, 16, samples.BLOCKS) for index in range(3)]
    timed = [replace(block, timing=Timing(block.id, block.id + 3, 9)) for block in samples.BLOCKS]
    parsed = [replace(page, regions=tuple(timed[:kept])) for page, kept in zip(truth, (6, 1, 4), strict=True)]
    for name, pages in (("truth", truth), ("parsed", parsed)):
        (tmp_path / f"{name}.json").write_text(Document(tuple(pages)).to_json())
    view(browser, tmp_path, tmp_path / "parsed.json", "--files", tmp_path / "a.pdf")
    trunk, first, *_, last = (bar.rect for bar in browser.all(".track i"))
    assert trunk["x"] == first["x"] and last["x"] == pytest.approx(trunk["x"] + trunk["width"], abs=1)
    assert browser.all(".page img")[0].get_property("naturalWidth") == 400
    view(browser, tmp_path, tmp_path / "parsed.json", "--truth", tmp_path / "truth.json")
    titles = [browser.text(".side > h2") + (browser.press(Keys.RIGHT) or "") for _ in truth]
    assert [title.split()[2] for title in titles] == ["a_1", "a_2", "a_0"] and "|Parsed" in titles[0]
    assert "PageIoU 1.00, text similarity 1.00" in titles[2]


def test_the_front_page_fills_in_regions_as_they_finish(browser, reader_model, tmp_path):
    for name, data in {"<b>.pdf": samples.strip_pdf("Neap", "Ebb"), "other.pdf": b"", "third.pdf": b"%"}.items():
        (tmp_path / name).write_bytes(data)
    with serving(reader_model) as service:
        browser.open(f"{service.url}/")
        browser.all("#file")[0].send_keys(str(tmp_path / "third.pdf"))
        samples.wait_until(lambda: "the API key is missing" in browser.text("#notice"))
        browser.all("#key")[0].send_keys(KEY)
        browser.all("#file")[0].send_keys(str(tmp_path / "other.pdf"))
        samples.wait_until(lambda: browser.text("#notice") == "other.pdf: the file is empty")
        browser.refusals = 2
        service.after_region.clear()
        try:
            browser.all("#file")[0].send_keys(str(tmp_path / "<b>.pdf"))
            samples.wait_until(lambda: browser.all(".page img") and browser.text("#place").endswith("of 2"), 30)
            assert len(browser.all(".box")) == 1 and browser.text("#notice") == "Reading <b>.pdf…"
        finally:
            service.after_region.set()
        samples.wait_until(lambda: browser.text("#notice") == "<b>.pdf: done")
    browser.all("[aria-label='previous page']")[0].click()
    browser.all(".box[data-category=text]")[0].click()
    assert browser.text(".entry.marked div") == "Neap" and len(browser.all(".box")) == 2 and browser.all(".timeline")
