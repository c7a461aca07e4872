import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import eventually
from load import flood

PROMISED = 2


def rules(count):
    return f"limits:\n- {{name: a, rate: {count}/hour}}\n"


def limits(server):
    return [limit["limit"] for limit in server.post("/v1/peek").json["limits"]]


def rewrite(file, text):
    file.write_text(text)


def rewrite_and_touch(file, text):
    file.write_text(text)
    subprocess.run(["touch", "-c", "-m", file], check=True)


def rename_over(file, text):
    file.with_name("next").write_text(text)
    file.with_name("next").rename(file)


def swap_link(file, text):
    """As Kubernetes updates a mounted ConfigMap."""
    version = file.with_name(f"..{time.monotonic_ns()}")
    version.mkdir()
    (version / file.name).write_text(text)
    file.with_name("..next").symlink_to(version.name)
    file.with_name("..next").rename(file.with_name("..data"))
    if not file.is_symlink():
        file.symlink_to(f"..data/{file.name}")


@pytest.mark.parametrize("save", [rewrite, rewrite_and_touch, rename_over, swap_link])
def test_a_changed_file_takes_effect_and_keeps_what_was_used(serve, tmp_path, save):
    file = tmp_path / "rules.yaml"
    save(file, rules(100))
    server = serve("--rules", file)
    server.post("/v1/check?cost=20")
    save(file, rules(10))
    time.sleep(PROMISED)
    assert server.post("/v1/check").status == 429
    save(file, rules(30))
    eventually(lambda: limits(server) == [30])
    assert server.post("/v1/check").remaining == 9


def test_a_bad_or_missing_file_keeps_the_old_rules_and_says_so(serve, write):
    file = write(rules(5))
    server = serve("--rules", file)
    write("limits:\n- {name: a, rate: 100/dya}\n")
    error = eventually(lambda: server.get("/healthz").json["rules"]["error"])
    assert "rules.yaml:2" in error and "did you mean 'day'?" in error
    eventually(lambda: error in server.log)
    assert server.metrics()["ratewell_rules_stale"] == 1

    file.unlink()
    eventually(lambda: "No such file" in server.log)
    assert limits(server) == [5]
    write(rules(6))
    eventually(lambda: limits(server) == [6] and not server.metrics()["ratewell_rules_stale"])
    assert server.metrics()['ratewell_rules_reloads_total{result="failed"}'] == 2


@pytest.mark.parametrize("anew", [False, True])
def test_the_valid_first_half_of_a_file_is_not_taken(serve, write, anew):
    server = serve("--rules", file := write(rules(5)))
    if anew:
        file.unlink()
    with file.open("w") as writer:
        print(rules(6), file=writer, flush=True)
        time.sleep(PROMISED)
        assert limits(server) == [5]
        print("- {name: b, rate: 7/hour}", file=writer)
    eventually(lambda: limits(server) == [6, 7])


def test_sighup_reloads_and_no_request_is_dropped(serve, store, write):
    server = serve("--rules", write(rules(3000)), "--store", store, "--threads", 2)
    done = threading.Event()

    def keep_reloading():
        while not done.wait(0.002):
            server.process.send_signal(signal.SIGHUP)

    with ThreadPoolExecutor() as background:
        background.submit(keep_reloading)
        try:
            eventually(lambda: "reloaded" in server.log)
            counts = flood([server], ["/v1/check"] * 4, rounds=40)
        finally:
            done.set()
    assert counts == {("/v1/check", 200): 3000, ("/v1/check", 429): 1000}


def test_sighup_without_a_file_does_no_harm(serve):
    server = serve("--rate", "5/hour")
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: "no rules file" in server.log)
