"""One headless Chromium for all these tests. After each, the page must have logged no error and asked no other host."""

import json
import os
import shutil

import pytest
from selenium import webdriver

from tests.pagefork.viewer.browser import Browser


def start_chromium():
    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--window-size=1400,1000", "--no-proxy-server", *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_argument("--disable-smooth-scrolling")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


@pytest.fixture(scope="package")
def chromium():
    if not shutil.which("chromedriver"):
        pytest.skip("needs chromium and chromium-driver")
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def browser(chromium, tmp_path):
    browser = Browser(chromium, tmp_path / "downloads")
    chromium.get_log("performance")
    yield browser
    chromium.get("about:blank")
    logged = [entry for entry in chromium.get_log("browser") if entry["level"] != "DEBUG"]
    # Chromium itself logs a request that fails, and a prompt before a reload that it does not show.
    assert not [entry for entry in logged if entry["source"] != "network" and "beforeunload" not in entry["message"]]
    events = (json.loads(entry["message"])["message"] for entry in chromium.get_log("performance"))
    asked = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert browser.opened <= asked and all(url.startswith((*browser.opened, "data:")) for url in asked)
