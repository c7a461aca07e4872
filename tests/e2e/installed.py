"""Fixtures that install Ratewell outside the checkout, as its users do."""

import shutil
import subprocess

import pytest
from harness import BUILD, ROOT, environment


def run(*command, cwd=None, env=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, env=environment(env), text=True,
                            capture_output=True, timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """A repository with the working tree as its one commit."""
    folder = tmp_path_factory.mktemp("clone")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", "--initial-branch=main", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "All",
        cwd=folder)
    return folder


@pytest.fixture(scope="session")
def deb():
    run("make", "package", cwd=ROOT)
    return max(BUILD.glob("ratewell_*.deb"))


def dpkg(root, *arguments):
    """Under a root of its own, whose dependencies are this machine's."""
    (root / "var/lib/dpkg").mkdir(parents=True, exist_ok=True)
    return run("dpkg", f"--root={root}", f"--log={root}/log", "--force-depends", "--force-not-root",
               "--force-bad-path", "--force-script-chrootless", *arguments)


@pytest.fixture(scope="session")
def debian_root(deb, tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    dpkg(root, "--install", deb)
    return root


@pytest.fixture(scope="session")
def node_app(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    run("npm", "pack", "--pack-destination", folder, cwd=clone / "clients/node")
    run("npm", "init", "--yes", cwd=folder)
    run("npm", "install", *folder.glob("ratewell-*.tgz"), "express", "@types/express", "fastify",
        "koa", "@types/koa", "typescript@5", cwd=folder)
    shutil.copytree(ROOT / "tests/e2e/apps", folder, dirs_exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def python(clone, tmp_path_factory):
    """An interpreter that has the client, from a wheel built from a git URL."""
    folder = tmp_path_factory.mktemp("python")
    run("/usr/bin/python3", "-m", "venv", folder)
    run(folder / "bin/pip", "wheel", "--no-deps", "--wheel-dir", folder,
        f"git+{clone.as_uri()}#subdirectory=clients/python")
    run(folder / "bin/pip", "install", *folder.glob("ratewell-*.whl"), "fastapi", "uvicorn",
        "httpx", "flask", "django", "gunicorn")
    return folder / "bin/python"
