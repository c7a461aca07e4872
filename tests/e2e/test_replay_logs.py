"""Reading access logs."""

import gzip
import json
import os
import pty
import subprocess
import time
import zlib

import pytest
from harness import PROGRAM, environment, log_line, ratewell, replay_summary

CADDY = {"level": "info", "ts": 1798761600.5, "logger": "http.log.access.log0", "request": {
    "remote_ip": "10.0.0.1", "client_ip": "192.0.2.1", "method": "POST", "host": "Site.test:80",
    "uri": "/a?q=1", "headers": {"User-Agent": ["curl"]}}, "user_id": "ann"}


@pytest.mark.parametrize("line, attributes", [
    (log_line(rest=" 200 5"), "ip=192.0.2.1 method=GET path=/"),
    (log_line(rest=""), "ip=192.0.2.1 method=GET path=/"),
    (log_line(rest=' 200 5 "-" "Mozilla/5.0 (cut'), "ip=192.0.2.1 method=GET path=/"),
    (log_line(0, "2001:db8::7", "ann [b] c", "get /A//b/?q=x%20y HTTP/2.0"),
     "ip=2001:db8:: method=GET path=/a/b user=ann [b] c query.q=x y"),
    (log_line(request=r"GET /\x22a\"b\\ HTTP/1.1", rest=r' 200 5 "\\" "\"x\"\t"'),
     r'ip=192.0.2.1 method=GET path=/"a"b\ header.user-agent="x"\x09'),
    (log_line(user="J\xf6rg").encode("latin-1"), r"ip=192.0.2.1 method=GET path=/ user=J\xf6rg"),
    (log_line(request=r"\x16\x03\x01"), "ip=192.0.2.1"),
    (log_line(peer="site.test:443 192.0.2.1"), "ip=192.0.2.1 method=GET path=/ host=site.test"),
    (log_line(peer="198.51.100.1, 192.0.2.1"), "ip=192.0.2.1 method=GET path=/"),
    (json.dumps(CADDY),
     "ip=192.0.2.1 method=POST path=/a host=site.test user=ann query.q=1 header.user-agent=curl"),
    (json.dumps(CADDY)[:-30], "ip=192.0.2.1 method=POST path=/a host=site.test query.q=1"),
    ('{"ClientAddr":"[::1]:5","ClientHost":"192.0.2.1","ClientUsername":"-","RequestHost":"a.test",'
     '"RequestMethod":"PUT","RequestPath":"/b?q=2","StartUTC":"2027-01-01T00:00:00.123456789Z",'
     '"request_User-Agent":"curl","time":"2027-01-01T00:00:01Z"}',
     "ip=192.0.2.1 method=PUT path=/b host=a.test query.q=2 header.user-agent=curl"),
])
def test_a_line_gives_the_read_line_its_request(read_line, line, attributes):
    assert read_line(line)[0] == attributes


def test_the_client_can_come_from_x_forwarded_for(read_line, write):
    line = log_line(rest=' 200 5 "-" "-" "198.51.100.1, 203.0.113.7, 10.0.0.2"')
    assert [read_line(line, *flags)[0].split()[0] for flags in [
        [], ["--forwarded-for"], ["--forwarded-for", "--trusted-proxy", "10.0.0.0/8"]]] == [
        "ip=192.0.2.1", "ip=10.0.0.2", "ip=203.0.113.7"]
    summary = replay_summary("--rate", "1/s", "--forwarded-for", write(line + log_line(), "log"))
    assert summary["lines"]["without_forwarded_for"] == 1


def test_offsets_are_applied(write):
    stamps = ["00:00:10 +0000", "05:30:30 +0530", "05:30:40 +0530", "00:00:20 -0100"]
    log = "".join(log_line().replace("00:00:00 +0000", stamp) for stamp in stamps)
    summary = replay_summary("--rate", "2/minute", write(log, "log"))
    assert (summary["from"], summary["to"], summary["denied"]) == (
        "2027-01-01T00:00:10Z", "2027-01-01T01:00:20Z", 1)


def test_a_log_reads_the_same_however_it_is_saved(write):
    lines = [log_line(second) for second in range(3000)]
    clean = "".join(lines)
    expected = replay_summary("--rate", "30/minute", write(clean, "log"))
    assert (expected["requests"], expected["denied"]) == (3000, 1500)
    halves = ["".join(lines[start::2]).encode() for start in (0, 1)]
    for files in [["\ufeff" + clean.replace("\n", "\r\n\r\n").rstrip()], [*halves, ""],
                  [gzip.compress(clean[:999].encode()) + gzip.compress(clean[999:].encode())],
                  ["".join(lines[1500:]), gzip.compress("".join(lines[:1500]).encode())]]:
        paths = [write(content, f"part{number}") for number, content in enumerate(files)]
        assert replay_summary("--rate", "30/minute", *paths) == expected
    assert replay_summary("--rate", "30/minute", "-", stdin=clean) == expected


def test_lines_are_sorted_within_ten_minutes_and_later_ones_are_stragglers(write):
    log = write("".join(map(log_line, [100, 700, 100, 1400, 1401, 99])), "log")
    result = ratewell("replay", "--rate", "9/s", "--decisions", log)
    assert [json.loads(line)["limits"][0]["remaining"] for line in result.stdout.splitlines()] == [
        8, 7, 8, 7, 8, 8]
    assert "1 straggler" in result.stderr


def test_one_line_from_the_future_does_not_end_the_sorting(write):
    seconds = [second ^ 31 for second in range(3200)]
    seconds.insert(1000, 999_999)
    summary = replay_summary("--rate", "1/s", write("".join(map(log_line, seconds)), "log"))
    assert (summary["denied"], summary["lines"]["stragglers"]) == (0, 1)


def test_unreadable_lines_are_counted_and_the_first_few_shown(write):
    log = log_line() + "nonsense\n" * 7 + json.dumps({**CADDY, "logger": "http.log.error"})
    summary = replay_summary("--rate", "1/s", write(log, "log"))
    assert (summary["requests"], summary["lines"]["unreadable"]) == (1, 8)
    assert [each.split(":")[1] for each in summary["lines"]["examples"]] == list("23456")


@pytest.mark.parametrize("content, cause", [
    ("2027/01/01 00:00:00 [error] 1#1: open() failed\n", "in no format"),
    ('{"level":"info","ts":1,"msg":"serving"}', "no request"),
    (log_line().replace("Jan", "Jab"), "is not like"),
    (log_line()[:50], "cut short"),
    (log_line(peer="web-1"), "'web-1' is not an IP address"),
    ('{"remote_addr": "192.0.2.1"}', "no time"),
    ("#Fields: time c-ip\n00:00:00 192.0.2.1", "no whole date"),
    (log_line().encode("utf-16"), "UTF-8"),
    (log_line().replace("\n", "\r") * 2, "carriage return"),
    (gzip.compress(log_line().encode())[:30], "gzip data is cut short"),
    (gzip.compress(log_line().encode())[:-8] + bytes(8), "gzip data is damaged"),
], ids=lambda value: value[:20] if isinstance(value, str) else "bytes")
def test_a_file_with_no_readable_line_is_an_error(write, content, cause):
    result = ratewell("replay", "--rate", "1/s", write(log_line(), "good"), write(content, "bad"))
    assert result.returncode == 2 and "bad" in result.stderr and cause in result.stderr


def test_a_gzip_file_that_is_cut_short_is_read_as_far_as_it_goes(write):
    cut = gzip.compress("".join(map(log_line, range(9000))).encode())[:15000]
    whole_lines = zlib.decompressobj(wbits=31).decompress(cut).count(b"\n")
    assert 0 < whole_lines < 9000
    result = ratewell("replay", "--rate", "1/s", write(cut, "log.gz"))
    assert result.returncode == 0 and result.stdout.startswith(f"{whole_lines:,} requests")
    assert "log.gz is cut short" in result.stdout and "could not be read" not in result.stdout


def test_other_mistakes_are_named_and_no_log_is_overwritten(write, tmp_path):
    log = write(log_line(), "access.log")
    for operands, cause in [([write("\n", "empty")], "no lines"), ([tmp_path], "directory"),
                            ([tmp_path / "absent"], "No such file"),
                            (["--html", log, log], "would overwrite"),
                            (["--html", tmp_path / "absent/a.html", log], "cannot write")]:
        result = ratewell("replay", "--rate", "1/s", *operands)
        assert result.returncode == 2 and cause in result.stderr
    assert log.read_text() == log_line()


def test_a_long_run_shows_progress_on_a_terminal():
    screen, terminal = pty.openpty()
    with subprocess.Popen([PROGRAM, "replay", "--rate", "1/s", "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=terminal, env=environment()) as replay:
        # More than the pipe holds, so the run has begun before the pause.
        replay.stdin.write("".join(map(log_line, range(5000))).encode())
        time.sleep(0.5)
        output, _ = replay.communicate("".join(map(log_line, range(5000, 9000))).encode())
    os.close(terminal)
    shown = os.read(screen, 4096)
    os.close(screen)
    assert b"lines read" in shown and shown.endswith(b"\r\x1b[K")
    assert output.startswith(b"9,000 requests")
