"""A technician at the fitting page, in a real browser at a phone's width."""

import os
from pathlib import Path

from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from support import rig

WIDTH_PX, HEIGHT_PX = 360, 740


class Phone:
    """$PEDCUE_SCREENS names a folder for pictures of the screens."""

    def __init__(self, browser, address, downloads, patience_s=rig.PATIENCE_S):
        self._browser, self._downloads, self._patience_s = browser, downloads, patience_s
        metrics = {"width": WIDTH_PX, "height": HEIGHT_PX, "deviceScaleFactor": 2, "mobile": True}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        saving = {"behavior": "allow", "downloadPath": str(downloads)}
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
        # An emulated unit has a clock of its own, so the page's timeouts on ours mean nothing.
        wait = f"AbortSignal.timeout = AbortSignal.timeout.bind(AbortSignal, {1000 * patience_s})"
        if patience_s > rig.PATIENCE_S:
            browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": wait})
        browser.get("about:blank")
        browser.get_log("browser")
        browser.get(address)

    def wait_for(self, condition, what):
        def holds():
            try:
                return condition()
            except StaleElementReferenceException:  # the page has just drawn it again
                return False

        try:
            return rig.wait_for(holds, what, self._patience_s)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.text('body')}") from None

    def find(self, selector):
        def shown():
            found = self._browser.find_elements(By.CSS_SELECTOR, selector)
            return next((each for each in found if each.is_displayed()), None)

        return self.wait_for(shown, selector)

    def script(self, text, *arguments):
        return self._browser.execute_script(text, *arguments)

    def text(self, selector):
        each = "[...document.querySelectorAll(arguments[0])].filter((e) => !e.hidden)"
        return self.script(f"return {each}.map((e) => e.innerText).join('\\n')", selector)

    def see(self, selector, text):
        self.wait_for(lambda: text in self.text(selector), f"{text!r} in {selector}")

    def see_picture(self, camera):
        width = f"return document.querySelector('#camera-{camera} img')?.naturalWidth"
        self.wait_for(lambda: self.script(width), "a picture")

    def go_to(self, tab):
        self.find(f"[data-tab={tab}]").click()

    def press(self, selector):
        """Waits until the work is done, and gives what the page then says."""

        def clicked():
            button = self.find(selector)
            self.script("arguments[0].scrollIntoView({block: 'center'})", button)
            return button.is_enabled() and not button.click()

        self.wait_for(clicked, selector)
        self.wait_for(
            lambda: not self.script("return document.querySelector('[aria-busy]')"), selector
        )
        return self.text("#toast")

    def fill(self, fields):
        for name, text in fields.items():
            field = self.find(f"[name='{name}'], [id='{name}']")
            self.script("arguments[0].scrollIntoView({block: 'center'})", field)
            if field.tag_name == "select":
                Select(field).select_by_visible_text(text)
            else:
                field.clear()
                field.send_keys(text)

    def walk(self, marks, stand_at):
        """`stand_at` gets each mark's index, and returns once the walker is in the picture."""
        for index in range(marks):
            stand_at(index)
            assert not self.press(f"#marks li:nth-child({index + 1}) button")

    def download(self, button, pattern):
        assert not self.press(button)
        return self.wait_for(lambda: next(self._downloads.glob(pattern), None), pattern)

    def look_over(self, screen):
        """Nothing may stick out sideways, and no script may have failed."""
        assert self.script("return document.documentElement.scrollWidth") <= WIDTH_PX
        errors = [each for each in self._browser.get_log("browser") if each["source"] != "network"]
        assert not errors, errors
        if folder := os.environ.get("PEDCUE_SCREENS"):
            self._browser.save_screenshot(Path(folder) / f"{screen}.png")
