"""Finds and starts the browsers, with no traffic of their own."""

import os
import shutil

from playwright.sync_api import sync_playwright

_PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
_QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
# Playwright's own profile already turns off updates, safe browsing and health reports.
_QUIET_FIREFOX = {
    "app.normandy.enabled": False,
    "browser.download.alwaysOpenPanel": False,  # It would take the focus from the page.
    "browser.region.network.url": "",
    "browser.topsites.contile.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.blocklist.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "network.dns.disabled": True,  # The server is reached by its number.
    "network.trr.mode": 5,  # No DNS over HTTPS either.
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}


def find(browser):
    """Its path: that in CHROMIUM or FIREFOX, one on PATH, or Playwright's own. Or None."""
    for name in (os.environ.get(browser.upper()), *_PROGRAMS[browser]):
        if name and (path := shutil.which(name)):
            return path
    with sync_playwright() as playwright:
        return shutil.which(playwright[browser].executable_path)


def launch(playwright, browser, program, downloads):
    if browser == "chromium":
        return playwright.chromium.launch(executable_path=program, args=_QUIET_CHROMIUM)
    # Playwright's own Firefox is patched. It drives any other by WebDriver BiDi.
    patched = program == playwright.firefox.executable_path
    return playwright.firefox.launch(
        executable_path=program,
        downloads_path=downloads,
        channel=None if patched else "moz-firefox",
        firefox_user_prefs=_QUIET_FIREFOX,
        env=os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},  # Or it ignores that server.
    )
