"""WebKitGTK, through Selenium, that can reach only this machine. It needs a display."""

import shutil
from contextlib import contextmanager

import pytest

# All but loopback goes to a proxy that is not there.
_NO_WAY_OUT = {
    "proxyType": "manual",
    "httpProxy": "127.0.0.1:9",
    "sslProxy": "127.0.0.1:9",
    "noProxy": ["127.0.0.1", "localhost"],
}


@contextmanager
def webkit():
    """Yields a WebDriver with a new profile."""
    from selenium import webdriver

    options = webdriver.WebKitGTKOptions()
    options.set_capability("proxy", _NO_WAY_OUT)
    service = webdriver.WebKitGTKService(
        shutil.which("WebKitWebDriver") or pytest.skip("No webkit2gtk-driver")
    )
    with webdriver.WebKitGTK(options, service) as driver:
        driver.set_script_timeout(110)
        yield driver
