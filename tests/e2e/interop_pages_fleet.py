"""What the dashboard shows of the fleet and its limits, in Chromium."""

# ruff: noqa: F401, F811 (fixtures are imported)

import re

from browsing import browser, expect_it_to_fit, figure, on, press, screen, visit
from dashboard_page import button, check, dashboard, spaced
from playwright.sync_api import expect

RULES = """show: [user]
limits:
  - {name: login, per: user, rate: 2/hour}"""


def test_it_opens_with_the_history_of_every_server(dashboard, serve, redis, write):
    servers = [serve("--rules", write(RULES), "--store", redis.url) for _ in range(3)]
    for number, server in enumerate(servers):
        check(server, 5, user=f"user{number}")
    check(servers[2], 4, user="user2")
    board = dashboard(servers[0])
    for scope in board.totals, board.limit("login"):
        expect(figure(scope, "Admitted")).to_have_text("6")
        expect(figure(scope, "Denied")).to_have_text("13")
        expect(scope.locator("rect.denied").first).to_be_visible()
    expect(board.rows("login")).to_have_count(3)
    expect(board.rows("login").first).to_have_text("user=user2 7")
    expect(board.rows("login", "Using most")).to_have_text([re.compile(r"user=user\d 2")] * 3)
    expect(figure(board.totals, "Processes")).to_have_text("3 up")
    expect(figure(board.totals, "Redis")).to_have_text("Healthy")
    expect_it_to_fit(board.page, "dashboard")


def test_processes_that_differ_stop_or_vanish_stand_out(dashboard, serve, redis, write):
    this, stopping = (serve("--rules", write(RULES), "--store", redis.url) for _ in range(2))
    odd = serve("--rules", write(RULES.replace("2/", "3/"), "odd.yaml"), "--store", redis.url)
    board = dashboard(this)

    def row(server):
        return board.processes.get_by_role("listitem").filter(has_text=f":{server.port}")

    expect(row(this)).to_contain_text("(this one)")
    expect(row(odd)).to_contain_text("Differs")
    expect(board.processes.get_by_text("Differs")).to_have_count(1)
    expect(board.totals).to_contain_text("2 versions of the rules")
    stopping.close()
    odd.freeze()
    expect(row(stopping)).to_contain_text("Stopped")
    expect(row(odd)).to_contain_text("Gone")
    expect(figure(board.totals, "Processes")).to_have_text("1 up")
    expect(board.totals).to_contain_text("1 gone")
    expect_it_to_fit(board.page, "dashboard-processes")


@on("desktop")
def test_it_follows_the_rules_the_store_and_the_server(dashboard, serve, redis, write):
    server = serve("--rules", write(RULES), "--store", redis.url)
    board = dashboard(server)
    expect(board.limit("login")).to_contain_text("No requests")
    write(RULES + "\n  - {name: a, rate: <img src=x>}")
    expect(board.notices).to_contain_text("<img src=x>")
    write(RULES + "\n  - {name: added, rate: 1/s}")
    expect(board.limit("added")).to_be_visible()
    redis.kill()
    expect(figure(board.totals, "Redis")).to_have_text("Failing")
    expect(board.notices).to_contain_text("other processes is old")
    server.close()
    expect(board.notices).to_contain_text("The server does not answer.\nWhat is below is from")
    expect(board.limit("added")).to_be_visible()


def test_each_kind_of_denial_says_what_it_is_and_outlasts_a_reload(dashboard, serve, write):
    rules = """limits:
      - {name: trial, per: ip, rate: 1/hour, shadow: true}
      - {name: keyed, per: tenant, rate: 9/hour, on_missing: deny}"""
    server = serve("--rules", write(rules))
    assert check(server, 3, ip="192.0.2.1", tenant="a") == 200
    assert check(server, 4) == 429
    board = dashboard(server)
    expect(figure(board.totals, "Denied")).to_have_text("4")
    expect(figure(board.limit("trial"), "Would deny")).to_have_text("2")
    expect(board.limit("trial")).not_to_contain_text("Denied")
    expect(board.rows("trial", "Would deny most")).to_have_text(["ip=192.0.2.1 2"])
    expect(board.limit("keyed")).to_contain_text("4 requests denied for a missing attribute")
    expect_it_to_fit(board.page, "dashboard-shadow")

    write(rules.replace(", shadow: true", ""))
    expect(board.rows("trial")).to_have_text(["ip=192.0.2.1 2 in shadow"])


def test_lockouts_and_slots_are_shown_while_they_last(dashboard, serve, write, store):
    server = serve("--store", store, "--rules", write("""show: [user, tenant]
limits:
  - {name: login, per: user, rate: 1/hour, lockout: 2h}
  - {name: exports, per: tenant, concurrent: 3}"""))
    check(server, 2, user="alice")
    held = [{"attributes": {"tenant": "acme"}, "reservation": name} for name in "ab"]
    assert [server.post("/v1/reserve", {**call, "ttl": "1h"}).status for call in held] == [200] * 2
    board = dashboard(server)
    locked, slots = board.rows("login", "Locked out"), board.rows("exports", "Slots in use")
    expect(figure(board.limit("login"), "Lockouts")).to_have_text("1")
    expect(locked).to_have_text([spaced(r"user=alice (2 h|1 h \d+ min) left")])
    expect(slots).to_have_text(["tenant=acme 2 of 3"])

    server.post("/v1/settle", held[0])
    expect(slots).to_have_text(["tenant=acme 1 of 3"])
    press(locked)
    expect(board.next_request).to_have_text("Locked out")
    board.change("Reset")
    board.close()
    expect(locked).to_have_count(0)


@on("phone")
def test_a_list_goes_on_after_a_tap(dashboard, serve, write):
    server = serve("--rules", write(RULES))
    check(server, 3, user="alice")
    board = dashboard(server)
    board.rows("login").tap()
    board.close()
    check(server, 9, user="bob")
    expect(board.rows("login")).to_have_text(["user=bob 7", "user=alice 1"])


@on("desktop")
def test_a_list_holds_still_under_the_pointer_and_says_so(dashboard, serve, write):
    server = serve("--rules", write(RULES))
    check(server, 3, user="alice")
    board = dashboard(server)
    board.rows("login").hover()
    expect(board.limit("login")).to_contain_text("List paused")
    check(server, 9, user="bob")
    check(server, user="alice")
    expect(board.rows("login")).to_have_text(["user=alice 2"])
    board.page.mouse.move(0, 0)
    expect(board.rows("login")).to_have_text(["user=bob 7", "user=alice 2"])
    expect(board.limit("login")).not_to_contain_text("List paused")


@on("phone")
def test_long_names_and_long_lists_stay_readable(dashboard, serve, write):
    name = "anonymous_search_requests_from_outside_the_company_network"
    server = serve("--rules", write(RULES.replace("login", name)))
    for number in range(7):
        check(server, 3, user=str(number) * 60)
    board = dashboard(server)
    expect(board.rows(name)).to_have_count(5)
    press(button(board.limit(name), "Show all 7").first)
    expect(board.rows(name)).to_have_count(7)
    for text in board.limit(name).get_by_role("heading").first, board.rows(name).first:
        box = text.bounding_box()
        assert box["width"] > 250 and box["height"] < 100
    expect_it_to_fit(board.page, "dashboard-long")


@on("desktop")
def test_of_many_limits_those_that_deny_come_first_and_a_filter_finds_any(dashboard, serve, write):
    server = serve("--rules", write("limits:\n" + "".join(
        f"  - {{name: n{number}, match: {{path: /{number}}}, rate: 1/hour}}\n"
        for number in range(100))))
    check(server, path="/50")
    check(server, 2, path="/99")
    page = dashboard(server).page
    names = page.locator(".limit h2")
    expect(names).to_have_text(["n99", "n50", *(f"n{number}" for number in range(28))])
    expect(page.get_by_text("And 70 more")).to_be_visible()
    page.get_by_label("Filter the limits").fill("n77")
    expect(names).to_have_text(["n77"])
