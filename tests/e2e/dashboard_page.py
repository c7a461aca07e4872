"""The dashboard as its tests work it."""

import re

import pytest
from browsing import figure, press, region
from playwright.sync_api import expect


def check(server, times=1, **attributes):
    """Returns the last status."""
    return [server.post("/v1/check", {"attributes": attributes}).status for _ in range(times)][-1]


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def spaced(pattern):
    """Times are written with spaces that do not break."""
    return re.compile(pattern.replace(" ", r"\s"))


class Dashboard:
    def __init__(self, page):
        self.page = page
        self.notices = page.locator("#notices")
        self.totals = region(page, "All requests")
        self.overrides = region(page, "Overrides")
        self.processes = region(page, "Processes")
        self.lookup = region(page, "Look a subject up")
        self.subject = page.locator("#subject")
        self.outcome = self.subject.get_by_role("status")
        self.next_request = figure(self.subject, "Next request")
        self.remaining = figure(self.subject, "Remaining")
        self.question = page.get_by_role("alertdialog")

    def limit(self, name):
        return region(self.page, name)

    def rows(self, limit, title="Denied most"):
        return self.limit(limit).get_by_role("list", name=title).get_by_role("button")

    def sign_in(self, token):
        self.page.get_by_label("RATEWELL_ADMIN_TOKEN").fill(token)
        press(button(self.page, "Sign in"))

    def look_up(self, limit, **values):
        self.lookup.get_by_role("combobox").select_option(label=limit)
        for name, value in values.items():
            self.lookup.get_by_label(name, exact=True).fill(value)
        press(button(self.lookup, "Look up"))

    def close(self):
        press(button(self.subject, "Close"))

    def confirm(self, verb, **fields):
        for name, value in fields.items():
            field = self.question.locator(f"[name={name}]")
            if name in ("for", "everywhere"):
                field.select_option(label=value)
            else:
                field.fill(value)
        # Two quick taps on one spot are a double tap, which confirms nothing.
        press(self.question.get_by_role("heading"))
        press(button(self.question, verb))

    def change(self, verb, **fields):
        """Of the subject that is open."""
        press(button(self.subject, verb))
        self.confirm(verb, **fields)
        expect(self.question).to_be_hidden()


@pytest.fixture
def dashboard(visit):
    return lambda server, path="/": Dashboard(visit(f"http://127.0.0.1:{server.port}{path}"))
