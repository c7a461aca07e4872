import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE, PROGRAM, environment, eventually, free_port, ratewell
from topologies import Cluster


@pytest.fixture
def flags(redis, write):
    return ["--store", redis.url, "--rules", write("limits: [{name: jobs, concurrent: 1}]"),
            "--store-timeout", f"{PATIENCE}s"]


@pytest.fixture
def start():
    started = []

    def start_job(*arguments):
        started.append(subprocess.Popen([PROGRAM, "run", *map(str, arguments)], text=True,
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                        env=environment()))
        return started[-1]
    yield start_job
    for job in started:
        job.kill()
        job.communicate()


def is_gone(pid):
    status = Path(f"/proc/{pid}/status")
    return not status.exists() or "zombie" in status.read_text()


def test_the_command_gets_its_words_and_input_and_gives_its_status(flags):
    result = ratewell("run", *flags, "--", "sh", "-c", 'cat; echo "$@"; ls /proc/$$/fd; exit 7',
                      "sh", "--wait", "a=b", "--", stdin="input\n")
    assert (result.returncode, result.stdout) == (7, "input\n--wait a=b --\n0\n1\n2\n")
    missing = ratewell("run", *flags, "--", "no-such-program")
    assert missing.returncode == 127 and "no-such-program" in missing.stderr
    assert ratewell("run", *flags, "--", "sh", "-c", "kill $$").returncode == 128 + signal.SIGTERM


def test_it_holds_the_slot_past_its_ttl_and_passes_signals_on(flags, start, redis):
    job = start(*flags, "--ttl", "3s", "--", "sh", "-c",
                "trap 'exit 9' TERM; echo $$; while :; do sleep 0.05; done")
    job.stdout.readline()
    denied = ratewell("run", *flags, "--wait", "4s", "--", "echo", "ran")
    assert (denied.returncode, denied.stdout) == (1, "") and "jobs: 0 of 1 left" in denied.stderr

    waiter = start(*flags, "--wait", "1h", "--", "echo", "ran")
    job.terminate()
    assert job.wait(PATIENCE) == 9
    assert waiter.communicate(timeout=PATIENCE)[0] == "ran\n"
    assert redis.client.keys("*:jobs:c*") == []


def test_it_says_when_its_reservation_is_lost(flags, start):
    job = start(*flags, "--ttl", "300ms", "--", "sh", "-c", "echo; exec sleep 600")
    job.stdout.readline()
    ratewell("reset", *flags)
    assert "could not be renewed" in job.stderr.readline()


@pytest.mark.parametrize(("arguments", "cause"), [
    (["true"], "after '--'"), (["--ttl", "2d", "--", "echo", "ran"], "24h"),
    (["--limit", "other", "--", "echo", "ran"], "'other'")])
def test_a_mistake_runs_nothing(flags, arguments, cause):
    result = ratewell("run", *flags, *arguments)
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr


def test_it_waits_out_a_redis_that_stalls(flags, start, redis):
    redis.freeze()
    job = start(*flags[:4], "--wait", "1h", "--", "echo", "ran")
    with pytest.raises(subprocess.TimeoutExpired):
        job.wait(2)
    redis.thaw()
    assert job.communicate(timeout=PATIENCE)[0] == "ran\n"


def test_without_redis_it_runs_nothing(flags):
    result = ratewell("run", "--store", f"redis://127.0.0.1:{free_port()}", *flags[2:], "--",
                      "echo", "ran")
    assert (result.returncode, result.stdout) == (2, "")


def test_a_check_points_to_it(flags):
    assert "ratewell run" in ratewell("check", *flags).stderr


@pytest.mark.parametrize("layout", ["one", "cluster"])
def test_jobs_share_the_slots_though_some_are_killed(launch, redis, write, start, tmp_path, layout):
    url = Cluster(launch).primaries[0].url if layout == "cluster" else redis.url
    flags = ["--store", url, "--store-timeout", "30s", "--rules",
             write("limits: [{name: jobs, concurrent: 6}]"), "--wait", "2m"]
    (running := tmp_path / "running").mkdir()
    doomed = [start(*flags, "--ttl", "3s", "--", "sh", "-c", "echo $$; exec sleep 600")
              for _ in range(4)]
    children = [int(job.stdout.readline()) for job in doomed]
    jobs = [start(*flags, "--", "sh", "-c",
                  f"cd {running}; touch $$; sleep 0.1; ls | wc -l; rm $$") for _ in range(20)]
    for job in doomed:
        os.kill(job.pid, signal.SIGKILL)
    eventually(lambda: all(map(is_gone, children)))
    assert max(int(job.communicate(timeout=4 * PATIENCE)[0]) for job in jobs) <= 6
    eventually(lambda: "6 of 6 left" in ratewell("peek", *flags[:6]).stdout)
