"""The system's own Chromium and Firefox, headless, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager

import pytest

PROGRAMS = {"chromium": ("chromium", "google-chrome"), "firefox": ("firefox-esr", "firefox")}
# Playwright turns off Chromium's own use of the network, but only some of Firefox's.
QUIET_FIREFOX = {
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.topsites.contile.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disabled": True,  # Tests name their servers by address.
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


@contextmanager
def launched(name, *arguments):
    found = filter(None, map(shutil.which, PROGRAMS[name]))
    path = os.environ.get(name.upper()) or next(found, None)
    if not path:
        pytest.skip(f"needs {name.title()} on PATH, or its path in {name.upper()}")
    api = pytest.importorskip("playwright.sync_api", reason="needs requirements-dev.txt")
    with api.sync_playwright() as playwright:
        if name == "firefox":
            browser = playwright.firefox.launch(
                executable_path=path,
                channel="moz-firefox",  # Stock Firefox, over WebDriver BiDi.
                firefox_user_prefs=QUIET_FIREFOX,
                # Without this, Firefox ignores `services.settings.server`.
                env={**os.environ, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
            )
        else:
            browser = playwright.chromium.launch(executable_path=path, args=arguments)
        try:
            yield browser
        finally:
            browser.close()
