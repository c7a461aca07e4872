"""Setting, listing and lifting overrides on the dashboard, in Chromium."""

# ruff: noqa: F401, F811 (fixtures are imported)

import pytest
from browsing import MARKUP, browser, expect_it_to_fit, on, press, screen, visit
from dashboard_page import button, check, dashboard, spaced
from playwright.sync_api import expect

RULES = """limits:
  - {name: login, per: user, match: {path: /login}, rate: 2/hour}
  - {name: api, per: user, match: {path: /api}, rate: 1/hour, burst: 2}"""


@pytest.fixture
def server(serve, write):
    return serve("--rules", write(RULES))


@pytest.fixture(params=["row", "look-up"])
def board(request, dashboard, server):
    """With alice open, who has used up both limits."""
    for path in "/login", "/api":
        check(server, 3, user="alice", path=path)
    board = dashboard(server)
    if request.param == "row":
        press(board.rows("api"))
    else:
        board.look_up("api", user="alice")
    expect(board.next_request).to_have_text("Denied")
    return board


def statuses(server):
    return [check(server, user="alice", path=path) for path in ("/api", "/login", "/other")]


def test_a_subject_is_blocked_and_the_block_is_lifted(board, server):
    press(button(board.subject, "Block"))
    expect_it_to_fit(board.page, "dashboard-confirm")
    board.confirm("Block", note=MARKUP)
    expect(board.outcome).to_have_text(spaced("^Blocked everywhere, for (1 h|59 min)"))
    expect(board.next_request).to_have_text("Blocked")
    assert statuses(server) == [429, 429, 429]
    board.change("Reset")
    expect(board.outcome).to_contain_text("Reset, but still blocked.")
    board.close()

    listed = board.overrides.get_by_role("listitem")
    expect(listed).to_contain_text(MARKUP)
    expect(listed).to_contain_text(spaced("(1 h|5. min.*) left"))
    expect_it_to_fit(board.page, "dashboard-overrides")
    press(listed.get_by_role("button"))
    assert statuses(server) == [429, 429, 429]
    board.confirm("Lift")
    expect(board.overrides).to_contain_text("None in force")
    assert statuses(server) == [200, 429, 200]


def test_a_subject_is_exempted_under_one_limit(board, server):
    board.change("Exempt", **{"for": "Until it is lifted"})
    expect(board.outcome).to_have_text("Exempt under api, until it is lifted.")
    expect(board.subject).to_contain_text("it is exempt")
    assert statuses(server) == [200, 429, 200]
    expect(board.limit("api")).to_contain_text("An exemption let 1 request past it.")


@on("desktop")
def test_an_exemption_is_shown_to_outrank_a_rate(board, server):
    server.post("/v1/overrides", {"action": "exempt", "limit": "api"})
    board.change("Override", rate="1")
    expect(board.overrides).to_contain_text("2 in force")
    expect(board.subject).to_contain_text("it is exempt")
    assert check(server, user="alice", path="/api") == 200


def test_a_subject_gets_its_own_rate(board, server):
    board.change("Override", rate="3", burst="10")
    expect(board.remaining).to_have_text("8 of 10")
    expect(board.overrides).to_contain_text("with a burst of 10 under api")
    assert statuses(server) == [200, 429, 200]


@on("desktop")
def test_slots_that_everyone_shares_are_overridden_and_blocked(dashboard, serve, write):
    server = serve("--rules", write("limits: [{name: jobs, concurrent: 1}]"))
    assert server.post("/v1/reserve", {"ttl": "1h"}).status == 200
    board = dashboard(server)
    press(board.rows("jobs", "Slots in use"))
    expect(board.subject).to_contain_text("until a slot is free")
    board.change("Override", rate="4")
    expect(board.rows("jobs", "Slots in use")).to_have_text(["everyone 1 of 4"])
    press(button(board.subject, "Block"))
    expect(board.question).to_contain_text("Every request under jobs will be denied")
    expect(board.question).not_to_contain_text("Everywhere")
    board.confirm("Block")
    expect(board.next_request).to_have_text("Blocked")
    assert server.post("/v1/reserve", {"ttl": "1h"}).json["reason"] == "blocked"


@on("desktop")
def test_an_open_row_lifts_its_own_override(dashboard, server):
    check(server, 3, user="alice", path="/api")
    server.post("/v1/overrides", {"action": "block", "attributes": {"user": "alice"}})
    board = dashboard(server)
    press(board.rows("api"))
    expect(board.subject).to_contain_text("until it is lifted")
    press(board.subject.get_by_role("button", name="Lift"))
    board.confirm("Lift")
    expect(board.next_request).to_have_text("Denied")
    assert server.get("/v1/overrides").json["total"] == 0


def test_a_range_is_blocked_once_it_is_valid(dashboard, server):
    board = dashboard(server)
    press(button(board.overrides, "Block an address"))
    board.confirm("Block", ip="203.0.113.0/99", note="scraping")
    expect(board.question.get_by_role("alert")).to_contain_text("203.0.113.0/99")
    board.confirm("Block", ip="203.0.113.0/24")
    expect(board.overrides.get_by_role("listitem")).to_contain_text("scraping")
    assert [check(server, ip=ip) for ip in ("203.0.113.9", "203.0.114.9")] == [429, 200]
    expect(board.totals).to_contain_text("Denied by a block: 1.")


def test_the_list_is_paged_and_steps_back_from_a_page_that_empties(dashboard, server):
    for number in range(11):
        server.post("/v1/overrides", {"action": "block", "attributes": {"ip": f"10.0.0.{number}"}})
    board = dashboard(server)
    listed = board.overrides.get_by_role("listitem")
    expect(listed).to_have_count(10)
    first_page = set(listed.locator("code").all_inner_texts())
    press(button(board.overrides, "Older"))
    expect(board.overrides).to_contain_text("11 in force, page 2")
    assert listed.locator("code").inner_text() not in first_page
    press(button(board.overrides, "Newer"))
    expect(listed).to_have_count(10)
    press(button(board.overrides, "Older"))
    expect(listed).to_have_count(1)
    press(listed.get_by_role("button"))
    board.confirm("Lift")
    expect(listed).to_have_count(10)
    expect(button(board.overrides, "Older")).to_be_hidden()


@on("desktop")
def test_a_block_that_redis_cannot_store_is_not_said_to_hold(dashboard, serve, redis, write):
    server = serve("--rules", write(RULES), "--store", redis.url)
    board = dashboard(server)
    board.look_up("login", user="alice")
    redis.kill()
    press(button(board.subject, "Block"))
    board.confirm("Block")
    expect(board.question.get_by_role("alert")).to_contain_text("Redis")
    expect(board.outcome).to_be_empty()
    assert check(server, user="alice", path="/login") == 200
