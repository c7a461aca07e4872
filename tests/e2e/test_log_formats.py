"""The formats that a replay knows, what may wrap them, and --format."""

import json

import pytest
from harness import ROOT, log_line, ratewell, replay_summary

SAMPLES = sorted((ROOT / "tests/cases/logs").glob("*.log"))
LINE = log_line(user="ann", request="GET /a?q=1 HTTP/1.1", rest=' 200 5 "-" "a b"').rstrip()
IN_LINE = "ip=192.0.2.1 method=GET path=/a user=ann query.q=1 header.user-agent=a b"
WITH_HOST = "ip=192.0.2.1 method=GET path=/a host=site.test query.q=1 header.user-agent=a b"
STAMP = "2027-01-01T00:00:00.123456789Z"
ISTIO = (f'[{STAMP}] "GET /a?q=1 HTTP/2" 200 - via_upstream - "-" 0 5 4 3 "-" "a b" "id" '
         '"site.test" "10.1.1.1:80" outbound|80||a.b 10.1.1.2:5 10.1.1.2:443 192.0.2.1:5 - default')
CLOUDFRONT = ("#Version: 1.0\n#Fields: date time x-edge-location c-ip cs-method cs(Host) "
              "cs-uri-stem cs(User-Agent) cs-uri-query x-host-header\n2027-01-01\t00:00:00\tFRA2\t"
              "192.0.2.1\tGET\td1.cloudfront.net\t/a\ta%20b\tq=%2531\tsite.test")


@pytest.mark.parametrize("log", SAMPLES, ids=lambda log: log.stem)
def test_each_sample_gives_its_requests(log, write):
    flags, *rows = log.with_suffix(".tsv").read_text().splitlines()
    rows = [row.split("\t") for row in rows]
    rules = {"limits": [
        {"name": f"row{number}", "rate": "9/s", "per": "ip",
         "match": {"ip": ip, "method": method, "path": path}}
        for number, (ip, method, path, _) in enumerate(rows)]}
    summary = replay_summary("--rules", write(json.dumps(rules)), *flags.split()[2:], log)
    assert [limit["matched"] for limit in summary["limits"]] == [1, 1, 1]
    assert (summary["from"], summary["to"]) == (rows[0][3], rows[-1][3])
    assert (summary["lines"]["read"], summary["lines"]["unreadable"]) == (3, 0)


@pytest.mark.parametrize("name, line, attributes", [
    ("Istio", ISTIO, WITH_HOST),
    ("Envoy", f'[{STAMP}] "GET /a?q=1 HTTP/2" 0 DC 0 0 4 - "192.0.2.1" "a "b\\" "id" '
              '"site.test" "-"', WITH_HOST.replace("a b", 'a "b\\')),
    ("HAProxy", '::ffff:192.0.2.1:5 [01/Jan/2027:00:00:00.250] www~ www/<NOSRV> -1/-1/-1/-1/0 -1 '
                '0 - - CR-- 1/1/0/0/0 0/0 {a #22b} "GET https://site.test/a#22 HTTP/2.0" 0/0/0/0/0',
     'ip=192.0.2.1 method=GET path=/a" host=site.test'),
    ("AWS Classic Load Balancer", f'{STAMP} lb 192.0.2.1:5 - -1 -1 -1 503 - 0 0 '
                                  '"GET http://site.test:80/a?q=1 HTTP/1.1" "a b" - -', WITH_HOST),
    ("W3C", CLOUDFRONT, WITH_HOST),
    ("W3C", "#Fields: c-ip date time\n#Fields: date time cs-method cs-uri-stem cs-uri-query c-ip "
            "cs(User-Agent) cs-host\n2027-01-01 00:00:00 GET /a q=1 192.0.2.1 a+b site.test",
     WITH_HOST),
    ("Cloudflare's JSON", json.dumps({
        "ClientIP": "192.0.2.1", "ClientRequestHost": "site.test", "ClientRequestMethod": "GET",
        "ClientRequestURI": "/a?q=1", "ClientRequestUserAgent": "a b",
        "EdgeStartTimestamp": 1798761600123456789}), WITH_HOST),
    ("older ingress-nginx", LINE.replace(" - ", " - [192.0.2.1] - "), IN_LINE),
    ("HAProxy", '192.0.2.1:5 [01/Jan/2027:00:00:00.250] w a/b 0/0 200 5 - - -- 1/1 0/0 "GET /cut',
     "ip=192.0.2.1 method=GET path=/cut"),
    ("nginx's JSON", '{"msec": 1798761600, "remote_addr": "192.0.2.1", "method": "GET"}',
     "ip=192.0.2.1 method=GET"),
    ("Istio's or Envoy Gateway's JSON", json.dumps({
        "start_time": STAMP, "method": "GET", "x-envoy-origin-path": "/a?q=1", "user-agent": "a b",
        ":authority": "site.test", "downstream_remote_address": "192.0.2.1:5"}), WITH_HOST),
    ("Istio's or Envoy Gateway's JSON", json.dumps({
        "start_time": STAMP, "method": "GET", "path": "/a?q=1", "authority": "site.test",
        "x_forwarded_for": None, "user_agent": "a b", "downstream_remote_address": "192.0.2.1:5"}),
     WITH_HOST),
    ("nginx's JSON", json.dumps({
        "time_local": "01/Jan/2027:01:00:00 +0100", "remote_addr": "192.0.2.1", "remote_user": "",
        "request": "GET /a?q=1 HTTP/1.1", "host": "site.test", "http_user_agent": "a b"}),
     WITH_HOST),
], ids=lambda value: value[:20])
def test_a_known_format_is_read_and_named(read_line, name, line, attributes):
    assert read_line(line) == (attributes, name)


@pytest.mark.parametrize("time", [
    1798761600.25, 1798761600250.5, 1798761600250000000, "2027-01-01T01:00:00.250+0100", STAMP,
    "2027/01/01 00:00:00", "2027/01/01 00:00:00.250000000", "31/Dec/2026:19:00:00 -0500"])
def test_each_of_caddys_time_formats_is_read(read_line, time):
    request = {"request": {"remote_ip": "192.0.2.1", "uri": "/"}}
    for line in [json.dumps({"ts": time, **request}),
                 f"{time}\t\x1b[34mINFO\x1b[0m\thttp.log.access\thandled\t{json.dumps(request)}"]:
        assert read_line(line)[0] == "ip=192.0.2.1 path=/"


@pytest.mark.parametrize("prefix, name", [
    (f"{STAMP} ", "docker logs -t"),
    (f"{STAMP} stdout F ", "Kubernetes' CRI"),
    ("web_1   | ", "compose"),
    (f"\x1b[36mweb-1  | \x1b[0m{STAMP} ", "docker logs -t, in compose"),
    ("web.1.abc@node1  | ", "compose"),
    ("Fri 2027-01-01 01:00:00 CET web1 nginx[8]: ", "journalctl"),
    ("1798761600.123456 web1 nginx[8]: ", "journalctl"),
    ("[pod/web-5d/nginx] ", "kubectl logs --prefix"),
    ("Jan 12 00:00:00 web1 nginx[8]: ", "syslog"),
    ("<190>Jan  1 00:00:00 nginx: ", "syslog"),
    ("2027-01-01T00:00:00.123456+00:00 web1 nginx: ", "syslog"),
    (f"<190>1 {STAMP} web1 nginx 8 - - ", "syslog"),
])
def test_a_wrapper_changes_nothing(read_line, prefix, name):
    assert read_line(prefix + LINE) == (IN_LINE, f"common or combined, in {name}")
    assert read_line(prefix + ISTIO) == (WITH_HOST, f"Istio, in {name}")
    assert read_line("".join(prefix + line for line in CLOUDFRONT.splitlines(True)))[0] == WITH_HOST
    assert read_line(f"{prefix}{STAMP} 192.0.2.1", "--format", "$time_iso8601 $remote_addr")[0] == (
        "ip=192.0.2.1")


def test_a_line_that_a_container_runtime_split_is_joined(read_line):
    long = LINE.replace('"-"', '"' + "x" * 40000 + '"') + "\n"
    parts = [long[start:start + 16384] for start in range(0, len(long), 16384)]
    docker = "".join(json.dumps({"log": part, "stream": "stdout"}) + "\n" for part in parts)
    cri = "\n".join(f"{STAMP} stdout {flag} {part}"
                    for flag, part in zip("PPF", parts, strict=True))
    assert [read_line(log)[0] for log in (docker, cri)] == [IN_LINE, IN_LINE]


def test_addresses_before_the_peer_are_x_forwarded_for(read_line, write):
    trusting = ["--forwarded-for", "--trusted-proxy", "10.0.0.0/8"]
    for start in ["192.0.2.1 10.0.0.5", "192.0.2.1, 10.0.0.9 10.0.0.5"]:
        line = log_line(peer=start)
        assert read_line(line, *trusting)[0] == "ip=192.0.2.1 method=GET path=/"
        assert read_line(line)[0] == "ip=10.0.0.5 method=GET path=/"
        assert "--forwarded-for" in ratewell("replay", "--rate", "1/s", write(line, "log")).stdout
    two_hops = write(log_line(peer="192.0.2.1, 10.0.0.9 10.0.0.5"), "log")
    assert [replay_summary("--rate", "1/s", *flags, two_hops)["lines"]["unused_forwarded_for"]
            for flags in (["--forwarded-for"], trusting)] == [1, 0]


@pytest.mark.parametrize("line, flags", [
    (log_line(peer="site.test 192.0.2.1", rest=' 200 5 "-" "-" "172.18.0.3:80"'),
     ["--forwarded-for"]),
    (log_line(peer="10.0.0.5 192.0.2.1"), []),
    (log_line(peer="10.0.0.5 192.0.2.1, 10.0.0.9"), []),
    (log_line(peer="192.0.2.1 site.test"), []),
    (log_line(peer="client.example.org"), []),
    ("2027-01-01 00:00:00 10.1.2.3 GET / - 443 - 192.0.2.1", []),
    ('{"when": 1, "client": "192.0.2.1"}', []),
])
def test_an_ambiguous_line_gets_a_message_that_shows_format(write, line, flags):
    result = ratewell("replay", "--rate", "1/s", *flags, write(line, "log"))
    assert result.returncode == 2 and "--format" in result.stderr


@pytest.mark.parametrize("given, line", [
    ("""log_format main  '$host|$remote_addr|$time_local|'  # The request follows.
                         "$request|$http_user_agent";""",
     "site.test|192.0.2.1|01/Jan/2027:00:00:00 +0000|GET /a?q=1 HTTP/1.1|a b"),
    ("$time_local $upstream_addr $request $http_user_agent ${host} $remote_addr",
     "01/Jan/2027:00:00:00 +0000 a:1, b:2 : c:3 GET /a?q=1 HTTP/1.1 a b site.test 192.0.2.1"),
    (r"$msec\t$http_x_forwarded_for\t$request_method\t$scheme://$host$uri$is_args$args"
     r"\t$http_user_agent", "1798761600.123\t192.0.2.1\tGET\thttps://site.test/a?q=1\ta b"),
    ("""escape=json '{"t":$msec,"c":"$remote_addr","h":"$host","r":"$request",'
        '"a":"$http_user_agent"}'""",
     r'{"t":1798761600.1,"c":"192.0.2.1","h":"site.test","r":"GET /a?q=1 HTTP/2","a":"a\u0020b"}'),
    ('LogFormat "%V:%p %{X-Id}i %a %t \\\n\\"%r\\" %>s %D%% \\"%{User-Agent}i\\"" mine',
     'site.test:80 7 192.0.2.1 [01/Jan/2027:00:00:00 +0000] "GET /a?q=1 HTTP/1.1" 200 5% "a b"'),
    ('CustomLog a.log "%{X-Forwarded-For}i %{c}a %h %a %t %{Host}i %r %{User-Agent}i"',
     "::1, ::2 10.0.0.1 a.test 192.0.2.1 [01/Jan/2027:00:00:00 +0000] site.test "
     "GET /a?q=1 HTTP/1.1 a b"),
    ("[%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t] %h %v %m %U%q %{User-agent}i",
     "[01/Jan/2027 01:00:00.250 +0100] 192.0.2.1 site.test GET /a?q=1 a b"),
], ids=lambda value: value[:20])
def test_format_takes_a_servers_own_line(read_line, given, line):
    assert read_line(line, "--format", given) == (WITH_HOST, "--format")


@pytest.mark.parametrize("given, cause", [
    ("$remote_addr $request", "no whole date and time"),
    ("%h %{%H:%M}t", "no whole date and time"),
    ("$time_local $http_x_real_ip", "write $remote_addr"),
    ("$remote_addr$msec", "where 'remote_addr' ends"),
    ("log_format main '$remote_addr $msec;", "not closed"),
    (' - [] ""', "single quotes"),
    ("$msec $remote_addr", "does not fit --format at $remote_addr"),
])
def test_a_format_that_will_not_do_is_refused_with_the_cause(write, given, cause):
    result = ratewell("replay", "--rate", "1/s", "--format", given, write(LINE, "log"))
    assert result.returncode == 2 and cause in result.stderr


def test_a_headers_underscore_stands_for_a_dash_only_in_nginxs_names(write):
    rules = write(json.dumps({"limits": [{"name": name, "per": name, "rate": "9/s"}
                                         for name in ["header.a-b", "header.a_b"]]}))
    for keys, matched in [({"remote_addr": "::1", "http_a_b": "x"}, [1, 0]),
                          ({"ClientHost": "::1", "request_A_b": "x"}, [0, 1])]:
        summary = replay_summary("--rules", rules, write(json.dumps({"time": 1, **keys}), "log"))
        assert [limit["matched"] for limit in summary["limits"]] == matched


def test_only_what_the_format_has_a_place_for_can_be_missing(write):
    rules = write(json.dumps({"limits": [
        {"name": name, "per": name, "rate": "9/s", "on_missing": "deny"}
        for name in ["header.x-key", "header.x-other", "query.q"]]}))
    summary = replay_summary("--rules", rules, "--format", "$msec $remote_addr $uri $http_x_key",
                             write("1 192.0.2.1 /a -", "log"))
    assert [(each["denied"], each["not_judged"]) for each in summary["limits"]] == [
        (1, 0), (0, 1), (0, 1)]
