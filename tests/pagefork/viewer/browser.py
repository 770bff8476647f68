"""What the tests do in a browser, as a user would."""

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from tests.support.samples import wait_until

SCRIPT = "</script><script>document.title='run'</script><img src=x onerror=alert(1)>"
PHONE_PX = 390

# An element is on the screen if most of it, or 100 pixels, is left when every scrolling ancestor has clipped it.
_IS_ON_SCREEN = """
const observer = new IntersectionObserver(([entry]) => {
  observer.disconnect();
  arguments[1](entry.intersectionRatio > 0.8 || entry.intersectionRect.height > 100);
});
observer.observe(document.querySelector(arguments[0]));
"""


class Browser:
    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.opened = driver, downloads, set()
        driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(downloads)})
        self.resize(1400, 860)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width == PHONE_PX}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def open(self, url):
        self.opened.add(url.partition("#")[0])
        self.driver.get(url)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        """The text that each element shows. One that is hidden is left out."""
        shown = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.run(f"return {shown}.map(e => e.innerText ?? e.textContent)", selector)

    def text(self, selector):
        return "|".join(self.texts(selector))

    def wait_for(self, selector, text=""):
        wait_until(lambda: any(text in each for each in self.texts(selector)), 60)

    def is_on_screen(self, selector):
        return self.driver.execute_async_script(_IS_ON_SCREEN, selector)

    def overflows(self):
        """Whether the window or a panel that should fit it can be scrolled sideways."""
        panels = "[...document.querySelectorAll('html, header, aside, main, #markdown, .content, .problems, #jobs')]"
        return self.run(f"return {panels}.some(e => e.scrollWidth > Math.min(e.clientWidth, {PHONE_PX}))")

    def click(self, selector, text=""):
        script = "return [...document.querySelectorAll(arguments[0])].find(e => e.textContent.includes(arguments[1]))"
        self.run(script, selector, text).click()

    def centre(self, selector):
        box = self.one(selector).rect
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def click_at(self, place, count=1):
        """Clicks whatever is there now. With a `count` of 2, it is the second click of a double click."""
        for type in ("mousePressed", "mouseReleased"):
            event = {"type": type, "button": "left", "clickCount": count, **place}
            self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def focus(self, selector):
        self.run("document.querySelector(arguments[0]).focus()", selector)

    def press_undo(self):
        ActionChains(self.driver).key_down(Keys.CONTROL).send_keys("z").key_up(Keys.CONTROL).perform()

    def point_at(self, element):
        ActionChains(self.driver, duration=0).move_to_element(element).perform()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def choose(self, selector, value):
        Select(self.one(selector)).select_by_value(value)

    def select_text(self, selector):
        script = "const text = document.querySelector(arguments[0]).firstChild;"
        self.run(script + "getSelection().setBaseAndExtent(text, 0, text, text.length)", selector)

    def selection(self):
        return self.run("return getSelection().toString()")

    def saved(self, name):
        """Takes a file from the downloads. Chromium first reserves the name with an empty file."""
        file = self.downloads / name
        wait_until(lambda: file.exists() and file.stat().st_size, 60)
        text = file.read_text("utf-8")
        file.unlink()
        return text
