"""The dashboard in Chromium. Screenshots go to build/screenshots."""

import re
import shutil

import pytest
from harness import BUILD, PATIENCE, eventually
from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><img src=x onerror=alert(1)><!--{{summary}}"
RULES = """limits:
  - {name: login, per: ip, rate: 2/hour}
  - {name: tokens, per: tenant, cost: tokens, rate: 100/day}"""
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a page, which must then load nothing from elsewhere and raise no error."""
    page, faults = browser.new_page(viewport={"width": 1200, "height": 800}), []

    def go(url):
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(url)
        return page

    yield go
    assert faults == [] and page.locator("img").count() == 0
    page.close()


def expect_it_to_fit_every_screen(page, name):
    backgrounds = set()
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        for width in 360, 1200:
            page.set_viewport_size({"width": width, "height": 800})
            page.screenshot(path=BUILD / f"screenshots/{name}-{scheme}-{width}.png", full_page=True)
            assert page.evaluate("document.documentElement.scrollWidth") == width
    assert len(backgrounds) == 2


def figure(scope, title):
    return scope.locator(f"dt:text-is('{title}') + dd").first


def test_the_dashboard_follows_traffic_the_store_and_the_rules(visit, serve, redis, write):
    server = serve("--rules", write(RULES), "--store", redis.url)
    page = visit(f"http://127.0.0.1:{server.port}/")
    expect(page.get_by_text("this server's alone")).to_be_visible()
    expect(figure(page, "Redis")).to_have_text("Healthy")
    login = page.locator(".limit", has_text="login")
    eventually(lambda: server.post("/v1/check?ip=203.0.113.7")
               and figure(login, "Denied").inner_text() != "0/s")
    expect(figure(page, "Redis call, mean")).to_contain_text("s")
    expect(page.locator("#denied")).to_contain_text("ip=203.0.113.7")
    expect_it_to_fit_every_screen(page, "dashboard")

    write(RULES + "\n  - {name: a, rate: <img src=x>}")
    expect(page.get_by_role("alert")).to_contain_text("<img src=x>")
    write(RULES + "\n  - {name: added, rate: 1/s}")
    expect(page.get_by_role("heading", name="added")).to_be_visible()
    redis.kill()
    expect(figure(page, "Redis")).to_have_text("Failing")
    server.close()
    expect(page.get_by_role("alert")).to_have_text("The server does not answer.")


def test_an_operator_signs_in_and_resets_subjects_by_keyboard(visit, serve, write):
    server = serve("--rules", write(RULES), env={"RATEWELL_ADMIN_TOKEN": "sesame"})

    def spend(tenant):
        return server.post("/v1/check", {"attributes": {"tenant": tenant, "tokens": 70}}).status

    assert [spend(MARKUP), spend("secret-tenant"), spend("secret-tenant")] == [200, 200, 429]
    page = visit(f"http://127.0.0.1:{server.port}/")
    found = page.get_by_role("status")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    expect(page.locator("#token")).to_be_focused()
    page.keyboard.type("guess\n")
    expect(page.get_by_role("alert")).to_have_text("That is not the token.")
    press("Control+a")
    page.keyboard.type("sesame\n")
    expect(page.locator("#denied code")).to_have_text(re.compile(r"^tenant=s\*{3} #[0-9a-f]{8}$"))
    press("Tab", "Tab", "Enter")
    expect(figure(found, "Remaining")).to_have_text("30 of 100")
    press("Enter")
    expect(found).to_contain_text("is reset")
    assert spend("secret-tenant") == 200 and "secret-tenant" not in page.content()

    press("Shift+Tab", "Shift+Tab", "Shift+Tab", "ArrowDown", "Tab")
    page.keyboard.type(MARKUP + "\n")
    expect(found.locator("code")).to_have_text(f"tenant={MARKUP}")
    press("Tab", "Tab", "Enter")
    expect(figure(found, "Remaining")).to_have_text("100 of 100")
