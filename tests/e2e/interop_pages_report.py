"""The replay's report in Chromium."""

# ruff: noqa: F401, F811 (fixtures are imported)

import pytest
from browsing import MARKUP, browser, expect_it_to_fit, figure, region, screen, visit
from harness import ROOT, log_line, ratewell
from playwright.sync_api import expect


@pytest.fixture
def report(visit, tmp_path):
    def open_report(rules, log):
        file = tmp_path / "report.html"
        assert ratewell("replay", "--html", file, "--rules", rules, log).returncode == 0
        return visit(file.as_uri())
    return open_report


def test_the_report_shows_the_summary(report):
    page = report(ROOT / "examples/rules.yaml", ROOT / "examples/access.log.gz")
    expect(figure(page, "Denied")).to_have_text("220")
    expect(page.get_by_text("Not judged: the log has no 'user'")).to_be_visible()
    expect(page.get_by_role("row", name="ip=203.0.113.99 220")).to_be_visible()
    expect(page.locator("rect.denied").first).to_be_visible()
    expect_it_to_fit(page, "report")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.locator("figcaption").first).to_contain_text("08:00:00: ")


def test_it_gives_the_rule_in_full_and_suggests_rates(report, write):
    rules = write("limits: [{name: a, per: ip, rate: 30/minute, match: {method: GET, path: /},"
                  " unless: {ip: 10.0.0.0/8}}]")
    limit = region(report(rules, write(log_line() * 33, "log")), "a")
    expect(limit).to_contain_text("for method=GET path=/")
    expect(limit).to_contain_text("unless ip=10.0.0.0/8")
    expect(figure(limit, "To leave all alone")).to_have_text("33/minute")
    expect(limit.get_by_text("limit 30/minute", exact=True)).to_be_visible()


def test_a_limit_wholly_under_an_override_suggests_no_rate(report, write):
    rules = write("show: [user]\nlimits: [{name: a, per: user, rate: 5/s, "
                  "overrides: [{match: {user: pro}, rate: 10/s}]}]")
    limit = region(report(rules, write(log_line(user="pro") * 13, "log")), "a")
    expect(limit).to_contain_text("or 10/s sliding_log for user=pro")
    expect(limit).to_contain_text("no say in the rate: 13 of the requests")
    expect(limit.get_by_role("row", name="user=pro 3")).to_be_visible()
    expect(limit).not_to_contain_text("To leave")


def test_denials_in_shadow_or_for_a_missing_attribute_are_told_apart(report, write):
    rules = write("""limits:
      - {name: trial, per: ip, rate: 1/hour, shadow: true}
      - {name: keyed, per: query.key, rate: 9/hour, on_missing: deny}""")
    log = log_line(request="GET /?key=a HTTP/1.1") * 3 + log_line(9, "192.0.2.2")
    page = report(rules, write(log, "log"))
    expect(figure(page, "Denied")).to_have_text("1")
    expect(figure(page, "Would be denied too")).to_have_text("2")
    trial, keyed = region(page, "trial"), region(page, "keyed")
    expect(figure(trial, "Would be denied")).to_have_text("2")
    expect(trial).not_to_contain_text("Denied")
    expect(keyed).to_contain_text("Denied for lack of 'query.key' (on_missing: deny): 1.")
    expect(keyed).not_to_contain_text("No subject was denied")
    expect_it_to_fit(page, "report-shadow")


def test_markup_in_a_log_stays_text(report, write):
    rules = write("limits: [{name: a, per: [user, path, header.user-agent], rate: 0/s}]")
    line = log_line(0, "::1", MARKUP, f"GET /{MARKUP} HTTP/1.1", f' 200 5 "-" "{MARKUP}"')
    page = report(rules, write(line + line.replace("Jan", "<img>"), "<img>"))
    expect(page.locator("td code")).to_have_text(
        f"header.user-agent={MARKUP} path=/{MARKUP} user={MARKUP}")
    expect(page.locator(".notice")).to_contain_text("<img>:2: time '01/<img>/2027")
