"""Real Firefox, through Selenium, that can reach only this machine."""

import os
import shutil
from contextlib import contextmanager

import pytest

from tests.support import conda_bin

# Loopback bypasses a proxy, and everything else goes to one that is not there.
_NO_WAY_OUT = {
    "network.proxy.type": 1,
    **{f"network.proxy.{scheme}": "127.0.0.1" for scheme in ("http", "ssl")},
    **{f"network.proxy.{scheme}_port": 9 for scheme in ("http", "ssl")},
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.trr.mode": 5,
}


@contextmanager
def firefox(preferences=None):
    """Yields a WebDriver with a new profile."""
    from selenium import webdriver

    os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true")
    options = webdriver.FirefoxOptions()
    options.binary_location = (
        shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("No Firefox")
    )
    options.add_argument("--headless")
    for name, value in ((preferences or {}) | _NO_WAY_OUT).items():
        options.set_preference(name, value)
    service = webdriver.FirefoxService(
        shutil.which("geckodriver") or str(conda_bin("geckodriver") / "geckodriver")
    )
    with webdriver.Firefox(options, service) as driver:
        driver.set_script_timeout(110)
        yield driver


class FirefoxPage:
    """Enough of Playwright's page for the helpers in tests/chromium.py."""

    def __init__(self, driver):
        self.driver = driver

    def evaluate(self, function, argument=None):
        # From a script of the page's own: WebDriver's scripts see other globals and other modules.
        return self.driver.execute_script(
            "return window.eval(arguments[0])(arguments[1])", function, argument
        )
