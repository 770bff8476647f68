"""The service's front page, in headless Chromium, against the HTTP API over a real engine."""

import asyncio
import io
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from selenium.webdriver import Keys

from pagefork import Document
from pagefork.errors import PageforkError
from pagefork.events import PageDone, RegionDone
from pagefork.page import Box, Mark, Region
from pagefork.serving.reader import Readers
from pagefork.serving.service import front
from tests.pagefork.viewer.browser import PHONE_PX, SCRIPT
from tests.support.samples import WORDS, noise, strip_pdf, wait_until, words_of
from tests.support.service import KEY, QUEUE, serving

pytestmark = pytest.mark.long

# The tiny model writes one word a page, so a test that needs a page of prose puts these in its place.
PROSE = tuple(
    Region(n, "text", Box(0.1, n / 40, 0.9, (n + 1) / 40), n, f"Paragraph {n + 1} of the page.") for n in range(40)
)


@pytest.fixture(scope="module")
def running(reader_model):
    with serving(reader_model) as state:
        yield state


@pytest.fixture
def service(running, browser):
    browser.driver.execute_cdp_cmd("Storage.clearDataForOrigin", {"origin": running.url, "storageTypes": "indexeddb"})
    yield running
    running.gate.set()
    running.holds, running.rewrite = lambda event: False, lambda event: [event]


@pytest.fixture
def files(tmp_path):
    contents = {"tides.pdf": strip_pdf(*WORDS), "ebb.pdf": strip_pdf("Ebb"), "empty.pdf": b""}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def visit(browser, service, key=KEY):
    browser.open(f"{service.url}/")
    browser.one("#key").send_keys(key)


def send(browser, *paths):
    browser.one("#file").send_keys("\n".join(map(str, paths)))


def wait_for_states(browser, *states):
    script = "return [...document.querySelectorAll('#jobs li')].map(row => row.dataset.state)"
    wait_until(lambda: browser.run(script) == list(states), 60)


def save(browser, format, name):
    browser.choose("#format", format)
    browser.click("#save")
    return browser.saved(name)


def pasted(browser, service):
    permission = {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"], "origin": service.url}
    browser.driver.execute_cdp_cmd("Browser.grantPermissions", permission)
    return browser.driver.execute_async_script("(navigator.clipboard ?? realClipboard).readText().then(arguments[0])")


def page_of(event):
    return event.page_index if isinstance(event, RegionDone) else event.page.page_index


def as_page(regions):
    def rewrite(event):
        if isinstance(event, RegionDone):
            return []
        done = event._replace(page=replace(event.page, regions=regions))
        return [*(RegionDone(page_of(event), region) for region in regions), done]

    return rewrite


def stored(browser):
    """How many pages of each file the browser's storage has."""
    jobs = browser.driver.execute_async_script("store.jobs().then(arguments[0])")
    return [job["pages_read"] for job in jobs]


def holding_from(index):
    return lambda event: page_of(event) >= index


def losing(index):
    return lambda event: [event._replace(failed=page_of(event) == index) if isinstance(event, PageDone) else event]


def open_requests(service):
    return float(service.http.get("/metrics").text.partition("\npagefork_open_requests ")[2].split()[0])


def test_each_format_is_copied_and_saved_as_the_api_gives_it(browser, service, files):
    def from_api(**form):
        return service.http.post("/v1/parse", files={"file": ("tides.pdf", strip_pdf(*WORDS))}, data=form).text

    visit(browser, service)
    send(browser, files / "tides.pdf")
    wait_for_states(browser, "done")
    assert save(browser, "Markdown", "tides.md") == from_api(format="markdown") == "Ebb\n\nFlood\n\nNeap\n"
    html = save(browser, "HTML", "tides.html")
    assert html == from_api(format="html", figures=True) and "<img" in html
    saved = save(browser, "JSON", "tides.json")
    assert words_of(Document.from_json(saved)) == list(WORDS) and json.loads(saved).keys() == {
        "format_version",
        "pages",
    }

    browser.click("#copy")
    browser.wait_for("#copy", "Copied")
    assert pasted(browser, service) == saved
    # A page that is served over plain HTTP from another machine has no clipboard object.
    browser.run("realClipboard = navigator.clipboard; Object.defineProperty(navigator, 'clipboard', {value: null})")
    browser.choose("#format", "Markdown")
    browser.click("#copy")
    wait_until(lambda: pasted(browser, service) == "Ebb\n\nFlood\n\nNeap\n", 60)


def test_the_markdown_is_shown_as_it_reads_and_a_documents_text_stays_text(browser, service, tmp_path):
    contents = [
        ("heading", "1 Tides"),
        ("text", f"Spring tides cost \\$5 or \\$6, and $h^2$. {SCRIPT} ![a](http://a.test/a.png) **not bold**"),
        ("item", "• one"),
        ("formula", r"\mathbb{R}"),
        ("tabular", "<table><tr><th>&lt;img src=x&gt;</th></tr></table>"),
    ]
    blocks = [replace(block, category=kind, content=text) for block, (kind, text) in zip(PROSE, contents, strict=False)]
    blocks[1] = replace(blocks[1], marks=(Mark(0, 6, "bold"), Mark(7, 12, "link", "https://a.test/")))
    service.rewrite = as_page(tuple(blocks))
    (file := tmp_path / "<img src=x>.pdf").write_bytes(strip_pdf("Ebb"))
    visit(browser, service)
    send(browser, file)
    wait_for_states(browser, "done")
    browser.click("#show-markdown")
    shown = [browser.text(f"article {tag}") for tag in ("h2", "strong", "u", "li", "th", "math[display=block]")]
    assert shown == ["1 Tides", "Spring", "tides", "one", "<img src=x>", "ℝ"] and len(browser.all("article math")) == 2
    assert all(text in browser.text("article") for text in ("cost $5 or $6", SCRIPT, "a.png) **not bold**"))
    assert browser.text("#jobs .name") == file.name and not browser.all(":is(aside, article) :is(img, a, script)")


def test_every_image_comes_before_the_model_answers_and_each_region_as_it_ends(browser, service, tmp_path):
    (file := tmp_path / "long.pdf").write_bytes(strip_pdf(*WORDS * 3))  # The parser has room for only five of these.
    service.gate.clear()
    visit(browser, service)
    send(browser, file)
    browser.wait_for("#place", "1 of 9")
    browser.press(*[Keys.RIGHT] * 8)
    browser.wait_for(".page img")
    assert browser.text("#place") == "9 of 9" and browser.text("#jobs p") == "0 of 9 pages read"
    assert not browser.all(".box") and not browser.one("#save").is_enabled()

    # The second page is slow, and so is the last page's word. The last page's graphic waits for neither.
    service.holds = lambda event: page_of(event) == 1
    service.rewrite = lambda event: [] if isinstance(event, RegionDone) and event.region.content else [event]
    service.gate.set()
    browser.wait_for(".entry", "graphic")
    browser.wait_for("#jobs p", "1 of 9 pages read")
    assert browser.one("progress").get_property("value") == pytest.approx(1 / 9)
    assert browser.texts(".entry small") == ["graphic"], "a block has no number until its page is final"
    service.holds = lambda event: False
    wait_for_states(browser, "done")
    assert browser.texts(".entry.block small") == ["1 text", "2 graphic"] and browser.text(".body") == "Neap"


def test_reading_is_not_disturbed_while_this_page_and_later_ones_stream(browser, service, files):
    def reading():
        top = browser.run("return document.querySelector('.entry.marked .body').getBoundingClientRect().top")
        return browser.text(".entry.marked .body"), browser.selection(), round(top), browser.text("#place")

    service.rewrite = as_page(PROSE)
    service.holds = lambda event: page_of(event) > 0 or isinstance(event, PageDone) or event.region.id >= 35
    visit(browser, service)
    send(browser, files / "tides.pdf")
    browser.wait_for(".body", "Paragraph 35")
    browser.press(*[Keys.DOWN] * 25)
    browser.select_text(".entry.marked .body")
    before = reading()
    assert before[:2] == ("Paragraph 25 of the page.",) * 2 and browser.one(".content").get_property("scrollTop") > 0
    for pages_read in (1, 2):
        service.holds = lambda event, pages_read=pages_read: page_of(event) >= pages_read
        browser.wait_for("#jobs p", f"{pages_read} of 3")
        assert reading() == before

    browser.click("#show-markdown")
    browser.select_text("article p:last-child")
    browser.run("document.querySelector('#markdown').scrollTop = 700")
    service.holds = lambda event: False
    wait_for_states(browser, "done")
    assert len(browser.all("article p")) == 120 and browser.selection() == "Paragraph 40 of the page."
    assert browser.one("#markdown").get_property("scrollTop") == 700


def test_a_result_outlives_a_refused_file_and_a_reload_until_it_is_removed(browser, service, files):
    visit(browser, service)
    send(browser, files / "tides.pdf")
    wait_for_states(browser, "done")
    browser.press(Keys.RIGHT)
    send(browser, files / "empty.pdf")
    wait_for_states(browser, "done", "failed")
    assert browser.text("[role=alert]") == "The file is empty. Check the file, or choose another."
    done, failed = (row.value_of_css_property("border-left-color") for row in browser.all("#jobs li"))
    assert done != failed and browser.text(".body") == "Flood"

    browser.driver.refresh()
    browser.wait_for(".body", "Flood")
    assert browser.one(".page img").get_property("naturalWidth") == 400
    assert save(browser, "Markdown", "tides.md") == "Ebb\n\nFlood\n\nNeap\n"
    assert not browser.texts(".retry"), "the same file would be refused again"
    for states in (["failed"], []):
        browser.click(".remove")
        wait_for_states(browser, *states)
    wait_until(lambda: stored(browser) == [])
    assert not browser.texts("#result")


def test_several_files_queue_and_the_same_file_can_be_chosen_again(browser, service, files):
    asks_before_leaving = "return !dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    service.gate.clear()
    visit(browser, service)
    send(browser, files / "tides.pdf", files / "ebb.pdf")
    wait_for_states(browser, "running", "waiting")
    assert browser.run(asks_before_leaving)
    service.gate.set()
    wait_for_states(browser, "done", "done")
    assert browser.text("#place") == "1 of 3" and not browser.run(asks_before_leaving)
    browser.click("#jobs .name", "ebb.pdf")
    browser.wait_for("#place", "1 of 1")

    for times in (3, 4):
        send(browser, files / "ebb.pdf")
        wait_for_states(browser, *["done"] * times)
    browser.run(
        """const dataTransfer = new DataTransfer();
        ["a.pdf", "b.pdf"].forEach((name) => dataTransfer.items.add(new File([new Uint8Array(arguments[0])], name)));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));""",
        list(strip_pdf("Neap")),
    )
    wait_for_states(browser, *["done"] * 6)
    assert browser.text("[aria-current=true] .name") == "a.pdf" and browser.text(".body") == "Neap"


def test_it_asks_for_the_key_and_then_goes_on(browser, service, files):
    visit(browser, service, key="")
    send(browser, files / "ebb.pdf")
    browser.wait_for("[role=alert]", "The service needs an API key. Type the key")
    browser.press("kő", Keys.ENTER)
    browser.wait_for("[role=alert]", "The API key is wrong")
    browser.press(Keys.BACKSPACE, Keys.BACKSPACE, KEY, Keys.ENTER)
    wait_for_states(browser, "done")
    assert browser.text(".body") == "Ebb"


def test_it_waits_for_room_in_a_full_queue(browser, service, files):
    service.gate.clear()
    with ThreadPoolExecutor(QUEUE) as pool:
        try:
            for _ in range(QUEUE):
                pool.submit(service.http.post, "/v1/parse", files={"file": strip_pdf("Ebb")})
            wait_until(lambda: open_requests(service) == QUEUE)
            visit(browser, service)
            send(browser, files / "tides.pdf")
            browser.wait_for("#jobs p", "queue is full")
        finally:
            service.gate.set()
    wait_for_states(browser, "done")


def test_a_lost_connection_leaves_a_result_that_is_marked_as_cut(browser, service, files):
    cut = "This result is cut: it has 1 of the file's 3 pages."
    service.holds = lambda event: page_of(event) > 0 and isinstance(event, PageDone)
    visit(browser, service)
    send(browser, files / "tides.pdf")
    browser.wait_for("#jobs p", "1 of 3")
    browser.press(Keys.RIGHT)
    browser.wait_for(".body", "Flood")
    service.hang_up()
    browser.wait_for("[role=alert]", "The connection to the service was lost. Check that it is still running")
    assert browser.text("#cut") == cut and "before this page was finished" in browser.text(".problems")
    assert save(browser, "Markdown", "tides.cut.md") == f"Ebb\n\n> {cut}\n"
    assert cut in save(browser, "HTML", "tides.cut.html")
    saved = save(browser, "JSON", "tides.cut.json")
    assert json.loads(saved)["cut"] == cut and words_of(Document.from_json(saved)) == ["Ebb"]
    wait_until(lambda: open_requests(service) == 0)

    service.holds = lambda event: False
    browser.click(".retry")
    wait_for_states(browser, "done")
    assert not browser.text("#cut") and save(browser, "Markdown", "tides.md") == "Ebb\n\nFlood\n\nNeap\n"


def test_a_silent_connection_is_given_up_and_stopping_frees_the_service(browser, service, files, monkeypatch):
    service.gate.clear()
    visit(browser, service)
    send(browser, files / "ebb.pdf")
    browser.wait_for(".page img")
    browser.click(".stop")
    browser.wait_for("[role=alert]", "You stopped it.")
    wait_until(lambda: open_requests(service) == 0)

    monkeypatch.setattr(front, "SILENCE_S", 0.3)
    monkeypatch.setattr(front, "SLOWEST_BYTES_PER_S", 1)  # The answer may then be slow to begin.
    visit(browser, service)
    send(browser, files / "ebb.pdf")
    browser.wait_for("[role=alert]", "The connection to the service was lost")
    wait_until(lambda: open_requests(service) == 0)


def test_a_service_that_has_crashed_or_is_gone_says_what_to_do(browser, reader_model, files, monkeypatch):
    monkeypatch.delattr(Readers, "describe")  # The server then answers "Internal Server Error", in plain text.
    with serving(reader_model, key=None) as keyless:
        browser.open(f"{keyless.url}/")
        send(browser, files / "ebb.pdf")
        browser.wait_for("[role=alert]", "The service answered with error 500. Try again")
        assert not browser.texts("#key")
    browser.click(".retry")
    browser.wait_for("[role=alert]", "The service cannot be reached. Check that it is running, and try again.")


def test_a_result_past_the_limit_or_with_a_failed_page_is_marked_as_cut(browser, service, files, monkeypatch):
    monkeypatch.setattr(front, "MAX_PAGES", 2)
    service.rewrite = losing(1)
    visit(browser, service)
    send(browser, files / "tides.pdf")
    wait_for_states(browser, "cut")
    browser.driver.refresh()
    browser.wait_for("#cut", "This result is cut: it has 2 of the file's 3 pages, and page 2 could not be read.")
    assert browser.text("#jobs p").endswith(f"pagefork parse FILE -o DIR --server {service.url}")
    service.rewrite = lambda event: [event]
    browser.one("#key").send_keys(KEY)
    browser.click(".retry")
    browser.wait_for("#cut", "This result is cut: it has 2 of the file's 3 pages.")
    wait_for_states(browser, "cut")
    assert not browser.texts(".retry"), "another try would stop at the same limit"


def test_trying_again_never_takes_away_a_page_that_was_read(browser, service, files):
    service.holds = holding_from(2)
    visit(browser, service)
    send(browser, files / "tides.pdf")
    browser.wait_for("#jobs p", "2 of 3")
    service.hang_up()
    for pages_read, end in ((0, lambda: browser.click(".stop")), (1, service.hang_up)):
        wait_for_states(browser, "failed")
        service.holds = holding_from(pages_read)
        browser.click(".retry")
        browser.wait_for("#jobs p", f"{pages_read} of 3")
        assert browser.text(".body") == "Ebb"
        end()
    wait_for_states(browser, "failed")
    browser.driver.refresh()
    browser.wait_for("#cut", "it has 2 of the file's 3 pages")
    assert save(browser, "Markdown", "tides.cut.md").startswith("Ebb\n\nFlood\n")

    # This run has the third page and lacks the first, so neither result can replace the other.
    service.holds, service.rewrite = lambda event: False, losing(0)
    browser.one("#key").send_keys(KEY)
    browser.click(".retry")
    wait_for_states(browser, "cut", "cut")
    assert stored(browser) == [2, 2]


def test_a_double_click_presses_one_button_and_a_removal_can_be_undone(browser, service, files):
    visit(browser, service)
    send(browser, files / "ebb.pdf")
    wait_for_states(browser, "done")
    service.holds = holding_from(1)
    send(browser, files / "tides.pdf")
    browser.wait_for("#jobs p", "1 of 3")
    for selector, states in (("li + li .stop", ["done", "failed"]), (".remove", ["failed"])):
        place = browser.centre(selector)
        browser.click_at(place)
        wait_for_states(browser, *states)
        browser.click_at(place, 2)
        wait_for_states(browser, *states)

    wait_until(lambda: stored(browser) == [1])
    browser.driver.refresh()
    wait_for_states(browser, "failed")
    browser.click(".remove")
    wait_until(lambda: stored(browser) == [])
    browser.click("#undo")
    browser.wait_for(".body", "Ebb")
    wait_until(lambda: stored(browser) == [1])
    service.holds = lambda event: False
    browser.one("#key").send_keys(KEY)
    browser.click(".retry")
    wait_for_states(browser, "done")


def test_the_list_of_formats_gets_its_keys_and_back_retraces_each_step(browser, service, files):
    visit(browser, service)
    send(browser, files / "tides.pdf", files / "ebb.pdf")
    wait_for_states(browser, "done", "done")
    browser.focus("#format")
    browser.press(Keys.DOWN, Keys.RIGHT)
    assert browser.one("#format").get_property("value") == "JSON"
    browser.click("#jobs .name", "ebb.pdf")
    browser.click("#show-markdown")
    browser.wait_for("article", "Ebb")
    for place in ("1 of 1", "2 of 3", "1 of 3"):
        browser.driver.back()
        browser.wait_for("#place", place)
    browser.open(f"{service.url}/#file=gone")
    browser.wait_for(".notice", "This browser does not have the result")
    assert not browser.texts("#result")


def test_a_file_with_nothing_to_show_leaves_the_screen_as_it_is(browser, service, files):
    noise(200, 200).save(png := io.BytesIO(), "PNG")
    (files / "cut.png").write_bytes(png.getvalue()[:2000])
    visit(browser, service)
    send(browser, files / "tides.pdf")
    wait_for_states(browser, "done")
    browser.press(Keys.RIGHT)
    send(browser, files / "cut.png")
    wait_for_states(browser, "done", "failed")
    assert browser.text(".body") == "Flood" and "truncated" in browser.text("[role=alert]")


def test_a_reload_keeps_the_running_and_the_waiting_files(browser, service, files):
    service.holds = holding_from(1)
    visit(browser, service)
    send(browser, files / "tides.pdf", files / "ebb.pdf")
    wait_until(lambda: stored(browser) == [1, 0])
    browser.driver.refresh()
    (files / "ebb.pdf").unlink()  # The browser has its own copy.
    browser.wait_for("#cut", "it has 1 of the file's 3 pages")
    assert browser.text(".body") == "Ebb" and all("reloaded" in text for text in browser.texts("#jobs p"))
    service.holds = lambda event: False
    browser.one("#key").send_keys(KEY)
    for retry in browser.all(".retry"):
        retry.click()
    wait_for_states(browser, "done", "done")


def test_a_wait_shows_its_time_and_a_service_that_never_answers_is_given_up(browser, service, files, monkeypatch):
    service.gate.clear()
    visit(browser, service)
    send(browser, files / "ebb.pdf")
    browser.wait_for(".page img")
    browser.click("#show-markdown")
    wait_until(lambda: browser.text("time") > "0:00")
    placeholder = "return getComputedStyle(document.querySelector('#markdown article'), '::before').content"
    assert "still being read" in browser.run(placeholder)
    browser.click(".stop")
    wait_for_states(browser, "failed")

    async def describe(*_):
        while not service.gate.is_set():
            await asyncio.sleep(0.01)
        raise PageforkError("it is too late")

    monkeypatch.setattr(Readers, "describe", describe)
    monkeypatch.setattr(front, "SILENCE_S", 0.3)
    visit(browser, service)
    send(browser, files / "ebb.pdf")
    browser.wait_for("[role=alert]", "The service did not answer")


def test_it_works_on_a_phone(browser, service, tmp_path):
    (file := tmp_path / f"{'a_long_name_' * 12}.pdf").write_bytes(strip_pdf("Ebb"))
    service.rewrite = as_page((*PROSE[:-1], replace(PROSE[-1], content="word" * 100)))
    browser.resize(PHONE_PX, 720)
    visit(browser, service)
    assert browser.is_on_screen("#drop") and not browser.overflows()
    send(browser, file)
    wait_for_states(browser, "done")
    browser.run("document.querySelector('.box[data-number=\"30\"]').click()")  # It is thinner than a pixel.
    assert all(map(browser.is_on_screen, (".entry.marked", "#copy", "#format", "#drop"))) and not browser.overflows()
    browser.click("#show-markdown")
    assert browser.is_on_screen("article p") and not browser.overflows()
