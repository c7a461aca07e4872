"""Reaching the dashboard with a token and through a proxy, in Chromium."""

# ruff: noqa: F401, F811 (fixtures are imported)

from browsing import browser, expect_it_to_fit, press, screen, visit
from dashboard_page import check, dashboard
from playwright.sync_api import expect
from proxies import Rechunker

TOKEN = "sésame-鍵"
FLAGS = "--rate", "1/hour"


def test_it_asks_for_the_token_and_takes_one_outside_ascii(dashboard, serve):
    board = dashboard(serve(*FLAGS, env={"RATEWELL_ADMIN_TOKEN": TOKEN}))
    expect(board.page.get_by_label("RATEWELL_ADMIN_TOKEN")).to_be_focused()
    board.sign_in("guess")
    expect(board.notices).to_have_text("That is not the token.")
    expect(board.totals).to_be_hidden()
    expect_it_to_fit(board.page, "dashboard-sign-in")
    board.page.keyboard.type(TOKEN + "\n")
    expect(board.limit("default")).to_be_visible()
    expect(board.notices).to_be_empty()
    board.page.reload()
    expect(board.limit("default")).to_be_visible()


def test_it_works_behind_nginx_under_a_prefix_and_survives_a_502(dashboard, serve, launch):
    server = serve(*FLAGS, env={"RATEWELL_ADMIN_TOKEN": TOKEN})
    check(server, 2, ip="192.0.2.1")
    board = dashboard(launch(Rechunker, server.port), "/limits/")
    board.sign_in(TOKEN)
    press(board.rows("default"))
    board.change("Reset")
    board.change("Block")
    assert check(server, ip="192.0.2.1") == 429
    press(board.subject.get_by_role("button", name="Lift"))
    board.confirm("Lift")
    expect(board.next_request).to_have_text("Passes")

    server.close()
    for scope in board.notices, board.subject:
        expect(scope).to_contain_text("The server does not answer. A proxy in front of it says 502")
    board.close()
    expect_it_to_fit(board.page, "dashboard-502")
