import contextlib
import http.client
import random
import resource
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Client, eventually, free_port, ratewell
from load import PERIOD, burst

LONGEST_LOSS = 5
# Its checksum, and a header that holds the version alone.
FORMAT_2_HEADER = (-5519465098313081750, bytes([2, 0, 0, 0]))


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


def restart(server):
    server.close()
    server.start()


def state_file(server):
    [file] = server.folder.glob("state/*/state.db")
    return file


def test_a_quota_stays_used_through_a_restart_and_time_goes_on(serve, address, write):
    server = serve("--http", address, "--rules", write(f"""limits:
      - {{name: long, rate: 3/{PERIOD}}}
      - {{name: short, rate: 3/s}}"""))
    assert server.post("/v1/check?cost=3").status == 200
    server.close()
    time.sleep(1)
    server.start()
    assert [limit["remaining"] for limit in server.post("/v1/check").json["limits"]] == [0, 3]
    assert server.health()["warnings"] == []


def test_the_folder_is_chosen_by_flag_then_systemd_then_xdg_then_home(serve, address, tmp_path):
    env = {"HOME": str(tmp_path / "home"), "XDG_STATE_HOME": "", "STATE_DIRECTORY": ""}
    for name, expected in [("HOME", "home/.local/state/ratewell"),
                           ("XDG_STATE_HOME", "xdg/ratewell"), ("STATE_DIRECTORY", "systemd"),
                           ("RATEWELL_STATE_DIR", "flag")]:
        env[name] = str(tmp_path / expected.split("/")[0])
        serve("--http", address, env=env).close()
        assert (tmp_path / expected / address.replace(":", "_") / "state.db").exists()


def test_nothing_is_kept_on_port_0_with_none_or_with_redis(serve, address, redis):
    for flags in [[], ["--http", address, "--state-dir", "none"],
                  ["--http", address, "--store", redis.url]]:
        server = serve("--rate", "5/h", *flags)
        server.post("/v1/check")
        server.close()
        assert [each.name for each in server.folder.iterdir()] == ["log"]


def test_servers_on_one_host_stay_apart(serve, tmp_path):
    servers = [serve("--rate", "1/h", "--state-dir", tmp_path / "shared",
                     "--http", f"127.0.0.1:{free_port()}") for _ in range(2)]
    servers[0].post("/v1/check")
    for server in servers:
        restart(server)
    assert [server.post("/v1/check").status for server in servers] == [429, 200]


def test_a_new_server_waits_for_its_predecessor_to_finish_stopping(serve, address, tmp_path):
    flags = ["--http", address, "--state-dir", tmp_path / "shared", "--rate", "1/3s",
             "--burst", 2, "--algorithm", "leaky_bucket"]
    old = serve(*flags)
    old.post("/v1/charge?key=spent&cost=100")
    asked = {"X-Forwarded-For": "203.0.113.7"}
    old.get("/v1/auth/envoy/", asked)
    held = threading.Thread(target=Client(old.port).get, args=["/v1/auth/envoy/", asked])
    held.start()
    eventually(lambda: old.post("/v1/peek?ip=203.0.113.7").remaining == 0)
    old.process.terminate()
    eventually(lambda: "stopping" in old.log)
    new = serve(*flags)
    held.join()
    assert "waiting for the process" in new.log
    assert new.post("/v1/check?key=spent").status == 429


def test_a_folder_that_cannot_be_written_is_a_warning_until_it_can(serve, address, write):
    blocker = write("", "blocked")
    server = serve("--rate", "1/h", "--http", address, "--state-dir", blocker / "state")
    [warning] = server.health()["warnings"]
    assert "cannot keep state" in warning and warning in server.log
    assert server.post("/v1/check").status == 200
    blocker.unlink()
    eventually(lambda: not server.health()["warnings"])
    restart(server)
    assert server.post("/v1/check").status == 429


def test_a_full_disk_is_a_warning_and_loses_nothing_once_there_is_room(serve, address):
    server = serve("--rate", "1/h", "--http", address)
    unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (100_000, unlimited[1]))
    targets = [f"/v1/check?key={number}" for number in range(5000)]
    assert {reply.status for reply in burst(server, targets)} == {200}
    assert "cannot keep state" in eventually(lambda: server.health()["warnings"])[0]
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
    restart(server)
    assert {reply.status for reply in burst(server, targets)} == {429}


def test_a_damaged_file_is_set_aside_with_a_warning(serve, address):
    server = serve("--rate", "1/h", "--http", address)
    server.close()
    state_file(server).write_text("not a database")
    server.start()
    assert "is damaged" in server.health()["warnings"][0]
    [aside] = server.folder.glob("state/*/state.db.damaged-*")
    assert aside.read_text() == "not a database"


def test_a_newer_format_stops_the_start_and_is_left_alone(serve, address):
    server = serve("--rate", "1/h", "--http", address)
    server.close()
    with sqlite3.connect(state_file(server)) as file:
        file.execute("UPDATE header SET checksum = ?, bytes = ?", FORMAT_2_HEADER)
    before = state_file(server).read_bytes()
    refused = ratewell("serve", "--http", address, "--state-dir", server.folder / "state")
    assert refused.returncode == 2 and "format 2, from a newer Ratewell" in refused.stderr
    assert state_file(server).read_bytes() == before


def test_a_hundred_kills_under_load_lose_no_more_than_stated(serve):
    servers = [serve("--rate", f"1000000/{PERIOD}", "--threads", 1, "--max-memory", "4MiB",
                     "--http", f"127.0.0.1:{free_port()}") for _ in range(20)]

    def kill_five_times(seed):
        server, pick, kept = servers[seed], random.Random(seed), 0
        for _ in range(5):
            killer = threading.Timer(pick.uniform(0, LONGEST_LOSS + 2), server.process.kill)
            killer.start()
            answered_at = []
            with contextlib.suppress(OSError, http.client.HTTPException):
                while True:
                    server.post("/v1/check?key=counted")
                    answered_at.append(time.monotonic())
                    server.post(f"/v1/check?key={pick.random()}")
                    time.sleep(0.02)
            server.kill()
            server.start()
            assert server.health()["warnings"] == []
            must_be_kept = sum(each < answered_at[-1] - LONGEST_LOSS for each in answered_at)
            before, kept = kept, 1_000_000 - server.post("/v1/peek?key=counted").remaining
            assert must_be_kept <= kept - before <= len(answered_at) + 1

    with ThreadPoolExecutor(len(servers)) as pool:
        list(pool.map(kill_five_times, range(len(servers))))
