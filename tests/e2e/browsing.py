"""What the tests of the pages in Chromium share. Screenshots go to build/screenshots."""

import shutil

import pytest
from harness import BUILD, PATIENCE
from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><img src=x onerror=alert(1)><!--{{summary}}"
SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True},
}
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(params=SCREENS)
def screen(request):
    return request.param


@pytest.fixture
def visit(browser, screen):
    """Opens a page, which must then load nothing from elsewhere and raise no error."""
    page, faults = browser.new_context(**SCREENS[screen]).new_page(), []

    def go(url):
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(url)
        return page

    yield go
    images = page.locator("img").count()
    page.context.close()
    assert faults == [] and images == 0


def on(screen):
    """For a test that is about one screen's pointer or keyboard, or about neither screen."""
    return pytest.mark.parametrize("screen", [screen])


def press(control):
    """With a finger on the phone, and with the mouse elsewhere, which then moves out of the way."""
    if control.page.viewport_size == SCREENS["phone"]["viewport"]:
        control.tap()
    else:
        control.click()
        control.page.mouse.move(0, 0)


def expect_it_to_fit(page, name):
    """In light and in dark. An open dialog is shot as the screen shows it."""
    width, backgrounds = page.viewport_size["width"], set()
    dialogs = page.locator("dialog[open]")
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        page.screenshot(path=BUILD / f"screenshots/{name}-{scheme}-{width}.png",
                        full_page=dialogs.count() == 0)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert dialogs.evaluate_all("all => all.every((each) => each.scrollWidth <= each.clientWidth)")
    assert len(backgrounds) == 2


def figure(scope, title):
    return scope.locator(f"dt:text-is('{title}') + dd").first


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)
