"""Finding, revealing and resetting a subject on the dashboard, in Chromium."""

# ruff: noqa: F401, F811 (fixtures are imported)

import re

import pytest
from browsing import MARKUP, browser, expect_it_to_fit, figure, on, press, screen, visit
from dashboard_page import button, check, dashboard, spaced
from playwright.sync_api import expect

RULES = """limits:
  - {name: login, per: user, rate: 2/hour}
  - {name: tokens, per: tenant, cost: tokens, rate: 100/day}"""


@pytest.fixture
def server(serve, write):
    return serve("--rules", write(RULES))


def test_masked_subjects_differ_and_can_be_revealed(dashboard, server):
    users = ["alice", "aaron", "admin" + MARKUP]
    for place, user in enumerate(users):
        check(server, 5 - place, user=user)
    board = dashboard(server)
    labels = board.rows("login").locator("code")
    expect(labels).to_have_text([re.compile(r"^user=a\*{3}\S* #[0-9a-f]{8}$")] * 3)
    assert len(set(labels.all_inner_texts())) == 3 and "alice" not in board.page.content()
    for place, user in enumerate(users):
        press(board.rows("login").nth(place))
        press(button(board.subject, "Reveal"))
        expect(figure(board.subject, "user")).to_have_text(user)
        expect_it_to_fit(board.page, "dashboard-subject")
        board.close()
    expect(board.page.get_by_text("admin<")).to_have_count(0)


@on("desktop")
def test_a_subject_of_another_server_is_reset_but_not_revealed(dashboard, serve, redis, write):
    this, other = (serve("--rules", write(RULES), "--store", redis.url) for _ in range(2))
    check(other, 3, user="alice")
    board = dashboard(this)
    press(board.rows("login"))
    expect(board.subject).to_contain_text("Only a server that has seen this subject")
    expect(board.subject.get_by_role("button")).to_have_text(
        ["Close", "Block", "Exempt", "Override", "Reset"])
    board.change("Reset")
    expect(board.remaining).to_have_text("2 of 2")


@pytest.mark.parametrize("typed, label", [("alice ", 'user="alice "'), ("Alice", "user=Alice")])
def test_a_value_with_no_state_is_not_said_to_be_reset(dashboard, server, typed, label):
    check(server, 2, user="alice")
    board = dashboard(server)
    board.look_up("login", user=typed)
    expect(board.subject.get_by_role("heading")).to_have_text(label)
    expect(board.subject).to_contain_text("Nothing is recorded for this value.")
    board.change("Reset")
    expect(board.outcome).to_contain_text("Nothing was recorded for this value")
    assert check(server, user="alice") == 429


def test_a_look_up_stays_current_and_says_when_a_request_will_pass(dashboard, server):
    check(server, user=MARKUP)
    board = dashboard(server)
    board.look_up("login", user=MARKUP)
    expect(board.remaining).to_have_text("1 of 2")
    expect(board.next_request).to_have_text("Passes")
    check(server, user=MARKUP)
    expect(board.next_request).to_have_text("Denied")
    expect(board.subject).to_contain_text(spaced(r"passes in (1 h|5\d min)"))
    board.change("Reset")
    expect(board.outcome).to_have_text("Reset.")
    assert check(server, user=MARKUP) == 200


def test_a_look_up_says_what_its_answer_depends_on(dashboard, serve, write):
    server = serve("--rules", write("limits: [{name: plan, per: customer, rate: 5/day, "
                                    "overrides: [{match: {tier: pro}, rate: 100/day}]}]"))
    check(server, 10, customer="acme", tier="pro")
    board = dashboard(server)
    board.look_up("plan", customer="acme")
    expect(board.subject).to_contain_text("What is left depends on tier")
    expect(figure(board.subject, "Used")).to_have_text("10")
    expect(board.subject.locator(".bad")).to_have_count(0)
    expect_it_to_fit(board.page, "dashboard-depends")
    board.close()
    board.look_up("plan", tier="pro")
    expect(board.remaining).to_have_text("90 of 100")


def test_under_a_bare_rate_any_subject_is_found(dashboard, serve):
    server = serve("--rate", "5/hour")
    check(server, 2, user="alice", team="red")
    board = dashboard(server)
    press(button(board.lookup, "Add an attribute"))
    for place, (name, value) in enumerate([("user", "alice"), ("team", "red")]):
        board.lookup.get_by_label("Other attribute").nth(place).fill(name)
        board.lookup.get_by_label("Its value").nth(place).fill(value)
    expect_it_to_fit(board.page, "dashboard-rate")
    board.look_up("default")
    expect(board.remaining).to_have_text("3 of 5")
    board.change("Block")
    assert [check(server, user="alice", team=team) for team in ("red", "blue")] == [429, 200]


@on("desktop")
def test_limits_with_a_cost_and_callers_own_are_found(dashboard, server):
    check(server, tenant="acme", tokens=70)
    server.post("/v1/check?key=job&rate=9/hour")
    board = dashboard(server)
    board.look_up("tokens")
    expect(board.subject).to_contain_text("needs the attribute 'tenant'")
    board.close()
    board.look_up("tokens", tenant="acme")
    expect(board.remaining).to_have_text("30 of 100")
    board.close()
    board.look_up("A caller's own", key="job", rate="9/hour")
    expect(board.remaining).to_have_text("8 of 9")
    expect(board.subject.get_by_role("button")).to_have_text(["Close", "Reset"])


@on("desktop")
def test_a_subject_of_envoys_can_only_be_reset(dashboard, serve, write):
    config = write("domain: edge\ndescriptors: [{key: remote_address, "
                   "rate_limit: {unit: day, requests_per_unit: 5}}]", "envoy/edge.yaml")
    server = serve("--envoy-config", config.parent)
    server.post("/json", {"domain": "edge", "hitsAddend": 2, "descriptors": [
        {"entries": [{"key": "remote_address", "value": "203.0.113.7"}]}]})
    board = dashboard(server)
    press(board.rows("edge.remote_address", "Using most"))
    expect(board.subject.get_by_role("button")).to_have_text(["Close", "Reset"])
    board.change("Reset")
    expect(board.remaining).to_have_text("5 of 5")


def test_an_open_row_is_reset_after_a_reload_and_after_it_has_left(dashboard, server, write):
    check(server, 3, user="alice")
    board = dashboard(server)
    press(board.rows("login"))
    label = board.subject.get_by_role("heading").inner_text()
    write(RULES + "\n  - {name: added, per: other, rate: 1/s}")
    expect(board.limit("added")).to_be_attached()
    for number in range(10):
        check(server, 4, user=f"louder{number}")
    expect(board.rows("login").filter(has_text=label)).to_have_count(0)
    board.change("Reset")
    expect(board.outcome).to_have_text("Reset.")
    assert check(server, user="alice") == 200


def test_what_is_being_typed_outlasts_a_reload(dashboard, server, write):
    board = dashboard(server)
    board.lookup.get_by_role("combobox").select_option("tokens")
    press(board.lookup.get_by_label("tenant"))
    board.page.keyboard.type("ac")
    write(RULES.replace("limits:", "limits:\n  - {name: added, per: other, rate: 1/s}"))
    expect(board.limit("added")).to_be_attached()
    board.page.keyboard.type("me\n")
    expect(board.subject).to_contain_text("Under tokens")
    expect(board.subject.get_by_role("heading")).to_have_text("tenant=acme")


@pytest.mark.parametrize("policy, said, status", [
    ("deny", "The subject is still denied.", 429),
    ("local", "This server admits the subject for now", 200),
    ("allow", "This server admits the subject for now", 200)])
def test_a_reset_in_an_outage_says_what_it_came_to(dashboard, serve, redis, write, policy, said,
                                                   status):
    server = serve("--rules", write(RULES), "--store", redis.url, "--on-store-failure", policy)
    check(server, 3, user="alice")
    board = dashboard(server)
    press(board.rows("login"))
    expect(board.remaining).to_have_text("0 of 2")
    redis.kill()
    expect(board.subject).to_contain_text("not what Redis holds")
    board.change("Reset")
    expect(board.outcome).to_contain_text(f"Not reset in Redis, which is failing. {said}")
    assert check(server, user="alice") == status


@on("desktop")
def test_the_keyboard_resets_a_subject_but_enter_twice_does_not(dashboard, server):
    check(server, 3, user="alice")
    board = dashboard(server)

    def keys(*names):
        for name in names:
            board.page.keyboard.press(name)

    expect(board.rows("login")).to_have_count(1)
    keys("Tab", "Tab", "Enter", "Enter")
    expect(board.remaining).to_have_text("0 of 2")
    keys(*["Tab"] * 6, "Enter", "Enter", "Enter")
    expect(board.question).to_contain_text("This cannot be undone.")
    keys("Escape")
    assert check(server, user="alice") == 429
    keys("Enter", "Tab", "Tab", "Enter")
    expect(board.outcome).to_have_text("Reset.")
    assert check(server, user="alice") == 200
    keys("Escape")
    expect(board.rows("login")).to_be_focused()


@on("desktop")
def test_the_second_half_of_a_double_click_confirms_nothing(dashboard, server):
    check(server, 3, user="alice")
    board = dashboard(server)
    press(board.rows("login"))
    press(button(board.subject, "Reset"))
    button(board.question, "Reset").hover()
    board.page.mouse.down(click_count=2)
    board.page.mouse.up(click_count=2)
    press(button(board.question, "Cancel"))
    expect(board.outcome).to_be_empty()
    assert check(server, user="alice") == 429
