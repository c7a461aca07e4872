"""Forward auth behind a CDN: its header, and the warning when it is not listed."""

import pytest
from harness import ratewell

CDN, EDGE, BALANCER = "198.51.100.0/24", "198.51.100.1", "10.0.0.1"
CLIENT, STRANGER = "203.0.113.7", "192.0.2.66"
HEADER = "CF-Connecting-IP"
LISTED = ["--trusted-proxy", f"127.0.0.1,{BALANCER},{CDN}"]
APART = ["--trusted-proxy", f"127.0.0.1,{BALANCER}", "--client-header-from", CDN]


@pytest.fixture
def start(serve):
    return lambda *flags: serve("--rate", "1000/hour", "--threads", 1, *flags)


def ask(server, hops, named=None, header=HEADER):
    return server.get("/v1/auth/envoy/", {"X-Forwarded-For": hops}
                      | ({header: named} if named is not None else {}))


def charges(server, address, *question, **options):
    def remaining():
        return server.post(f"/v1/peek?ip={address}").remaining

    before = remaining()
    assert ask(server, *question, **options).status == 200
    return remaining() == before - 1


@pytest.mark.parametrize("trust", [LISTED, APART])
def test_the_header_is_believed_from_the_cdn_and_not_from_whoever_goes_round_it(start, trust):
    server = start("--client-header", HEADER, *trust)
    for hops in [EDGE, f"{EDGE}, {BALANCER}", f"{CLIENT}, {EDGE}, unix:"]:
        assert charges(server, CLIENT, hops, CLIENT), hops
    for hops in [STRANGER, f"{STRANGER}, {BALANCER}", f"{EDGE}, {STRANGER}, {BALANCER}"]:
        for forged in [CLIENT, BALANCER, "nonsense"]:
            assert charges(server, STRANGER, hops, forged), hops
    assert charges(server, EDGE, EDGE)


def test_from_the_cdns_own_ranges_the_header_outranks_the_list_and_from_others_it_is_nothing(start):
    server = start("--client-header", HEADER, *APART)
    for hops in [f"{STRANGER}, {EDGE}", f"nonsense, {EDGE}, {BALANCER}"]:
        assert charges(server, CLIENT, hops, CLIENT), hops
    assert charges(server, EDGE, f"{STRANGER}, {EDGE}")
    assert charges(server, BALANCER, BALANCER, CLIENT)


def test_no_header_is_believed_unless_it_is_named(start):
    assert charges(start(*LISTED), EDGE, EDGE, CLIENT)


def test_cloudfronts_port_is_no_part_of_the_address(start):
    header = "CloudFront-Viewer-Address"
    server = start("--client-header", header, *LISTED)
    for address in [CLIENT, "2001:db8::1", "2001:db8:1:2:3:4:5:6"]:
        assert charges(server, address, EDGE, f"{address}:46532", header=header)


def test_a_header_without_exactly_one_address_is_refused_and_not_repeated(start):
    server = start("--client-header", HEADER, *LISTED)
    for value in ["", "<nonsense>", f"{STRANGER}, {CLIENT}"]:
        reply = ask(server, EDGE, value)
        assert reply.status == 400 and "--client-header" in reply.json["detail"]
    with server.connect() as connection:
        connection.send(f"GET /v1/auth/envoy/ HTTP/1.1\r\nX-Forwarded-For: {EDGE}\r\n"
                        f"{HEADER}: {STRANGER}\r\n{HEADER}: {CLIENT}\r\n\r\n")
        assert connection.reply().status == 400
    assert server.log.count("--client-header") == 1 and "nonsense" not in server.log


@pytest.mark.parametrize("flags, cause", [
    (["--client-header", "CF-Connecting-IP: x"], "a header's name"),
    (["--client-header", "X-Forwarded-For"], "--trusted-proxy is enough"),
    (["--client-header-from", CDN], "needs --client-header"),
    (["--client-header", HEADER, "--client-header-from", "cloudflare"], "--client-header-from: ")])
def test_bad_flags_stop_the_start(flags, cause):
    result = ratewell("serve", "--http", "127.0.0.1:0", *flags)
    assert result.returncode == 2 and cause in result.stderr


def warns_after(server, questions):
    assert {ask(server, *question).status for question in questions} == {200}
    is_listed = any("CDN" in warning for warning in server.health()["warnings"])
    assert server.log.count("CDN") == is_listed and "198.51.100." not in server.log
    return is_listed


def crowd(with_list, edges=8):
    """As nginx describes it, or as a proxy does that drops a stranger's X-Forwarded-For."""
    pairs = [(f"198.51.100.{number % edges}", f"203.0.113.{number}") for number in range(60)]
    return [(f"{client}, {edge}",) if with_list else (edge, client) for edge, client in pairs]


@pytest.mark.parametrize("flags, questions, warns", [
    ([], crowd(with_list=True), True),
    ([], crowd(with_list=True, edges=1), True),
    ([], crowd(with_list=False), True),
    (LISTED, crowd(with_list=False), True),
    (["--client-header", "Misspelt", *APART], crowd(with_list=True), True),
    (LISTED, crowd(with_list=True), False),
    (LISTED, [(f"{CLIENT}, {EDGE}", CLIENT)] * 60, False),
    (["--client-header", HEADER, *LISTED], crowd(with_list=False), False)])
def test_a_cdn_that_is_taken_for_the_client_is_pointed_out(start, flags, questions, warns):
    assert warns_after(start(*flags), questions) == warns


def test_forged_requests_among_ordinary_ones_raise_no_warning(start):
    forged = [(f"{CLIENT}, {STRANGER}", CLIENT)] * 4
    assert not warns_after(start(), [*forged, (CLIENT,)] * 20)
