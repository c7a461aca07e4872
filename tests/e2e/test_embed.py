"""`ratewell embed`, as the clients run it."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import PATIENCE, PROGRAM, UnixClient, environment, eventually
from helpers import process_of, running_under

RULES = "limits: [{{name: a, per: key, rate: {}/day}}]"


@pytest.fixture
def launch_helper(tmp_path, short_path):
    def run(*flags, folder=".", env=None):
        (tmp_path / folder).mkdir(exist_ok=True)
        return subprocess.run(
            [PROGRAM, "embed", *flags], cwd=tmp_path / folder, capture_output=True, text=True,
            timeout=PATIENCE, env=environment({
                "TMPDIR": str(short_path), "STATE_DIRECTORY": str(tmp_path / "state"), **(env or {})
            }))
    yield run
    for process in running_under(short_path):
        os.kill(process, signal.SIGTERM)
    eventually(lambda: not running_under(short_path))


@pytest.fixture
def attach(launch_helper):
    def connect(*flags, **options):
        result = launch_helper(*flags, **options)
        assert (result.returncode, result.stderr) == (0, "")
        client = UnixClient(result.stdout.strip())
        client.path = Path(result.stdout.strip())
        return client
    return connect


def check(client):
    return client.post("/v1/check?key=a").remaining


def test_those_who_start_together_share_one_that_leaves_after_them(attach, short_path):
    with ThreadPoolExecutor(8) as starters:
        clients = list(starters.map(lambda _: attach("--rate", "20/day", "--replace"), range(8)))
    assert [check(client) for client in clients] == list(range(19, 11, -1))
    assert len(running_under(short_path)) == 1
    for client in clients:
        client.connection.close()
    eventually(lambda: not running_under(short_path))
    assert not clients[0].path.exists()
    assert check(attach("--rate", "20/day")) == 11


def test_another_folder_or_name_has_another_helper(attach):
    clients = [attach("--rate", "9/day", *flags, folder=folder) for folder, flags in [
        ("a", []), ("b", []), ("a", ["--name", "shop"]), ("b", ["--name", "shop"])]]
    assert [check(client) for client in clients] == [8, 8, 8, 7]


def test_a_new_deployment_takes_over_with_the_state(attach, write, short_path):
    def deploy(folder, count, *flags):
        return attach("--name", "shop", "--rules", write(RULES.format(count), f"{folder}/r.yaml"),
                      *flags, folder=folder)

    old = deploy("1", 5, "--replace")
    assert check(old) == 4
    new = deploy("2", 50, "--replace")
    assert check(new) == 48
    # The old deployment's workers come back to the new helper.
    assert check(deploy("1", 5)) == 47
    eventually(lambda: running_under(short_path) == [process_of(new.path)])


def test_a_servers_settings_in_the_environment_open_nothing_more(attach):
    client = attach("--rate", "9/day", env={
        "RATEWELL_HTTP": "nonsense", "RATEWELL_GRPC": "nonsense", "RATEWELL_ADMIN_TOKEN": "sesame"})
    assert client.post("/v1/reset?key=a").status == 200


def test_the_application_hears_what_is_wrong(launch_helper, attach, write):
    rules = write(RULES.format(1))
    running = attach("--rules", rules)
    rules.write_text("limits: [{name: a, rate: 1/dya}]")
    for flags, cause in [(["--rules", rules, "--replace"], "'day'"),
                         (["--store", "rediz://a"], "store")]:
        result = launch_helper(*flags)
        assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr
    assert check(running) == 0
    unwritable = launch_helper("--state-dir", rules / "state")
    assert unwritable.returncode == 0 and "Not a directory" in unwritable.stderr


@pytest.mark.parametrize("name", ["absent", "x" * 90])
def test_a_temporary_folder_that_will_not_do_is_named(launch_helper, short_path, name):
    result = launch_helper(env={"TMPDIR": str(short_path / name)})
    assert result.returncode == 2 and "TMPDIR" in result.stderr and name in result.stderr


@pytest.mark.parametrize("fault", ["open", "link"])
def test_a_folder_that_others_could_use_is_refused(launch_helper, short_path, tmp_path, fault):
    folder = short_path / f"ratewell-{os.geteuid()}"
    if fault == "link":
        folder.symlink_to(tmp_path)
    else:
        folder.mkdir()
        folder.chmod(0o777)
    result = launch_helper()
    assert result.returncode == 2 and "0700" in result.stderr
