"""The Debian package, and C++ programs outside the checkout."""

import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, Server
from installed import dpkg, run

UNIT = "lib/systemd/system/ratewell.service"


def test_the_package_depends_on_every_library_that_it_loads(deb, debian_root):
    depends = set(re.findall(r"(?:^|, )([^ ,\n]+)", run("dpkg-deb", "--field", deb, "Depends")))
    for file in ["usr/bin/ratewell", "usr/lib/libratewell.so"]:
        for library in re.findall(r"NEEDED +(\S+)", run("objdump", "-p", debian_root / file)):
            owners = re.findall(r"^[^:]+", run("dpkg-query", "--search", f"*/{library}"), re.M)
            names = run("dpkg-query", "--show", "--showformat=${Package} ${Provides} ", *owners)
            assert depends & set(re.split("[ ,]", names)), library
    assert "tzdata" in depends
    assert "Inst ratewell" in run("apt-get", "install", "--simulate", "--reinstall", deb)


def test_the_service_is_enabled_hardened_and_serves_the_default_rules(debian_root, launch):
    assert list(debian_root.glob("etc/systemd/system/multi-user.target.wants/ratewell.*"))
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", debian_root / UNIT)
    unit = dict(re.findall(r"^(\w+)=(.*)", (debian_root / UNIT).read_text(), re.M))
    settings = Path(f"{debian_root}{unit['EnvironmentFile']}")
    assert settings.stat().st_mode & 0o077 == 0
    env = {name: f"{debian_root}{value}"
           for name, value in re.findall(r"^(\w+)=(.*)", settings.read_text(), re.M)}
    server = launch(Server, env=env, program=f"{debian_root}{unit['ExecStart'].split()[0]}")
    assert server.post("/v1/check?ip=192.0.2.1").remaining == 599


def test_edited_rules_survive_an_upgrade_and_go_with_a_purge(deb, tmp_path):
    rules = tmp_path / "etc/ratewell/rules.yaml"
    dpkg(tmp_path, "--install", deb)
    rules.write_text("mine")
    dpkg(tmp_path, "--install", deb)
    assert rules.read_text() == "mine"
    dpkg(tmp_path, "--purge", "ratewell")
    assert not list(tmp_path.glob("[elu]*/**/*ratewell*"))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("make", "install", f"PREFIX={folder}", cwd=ROOT)
    return folder


def test_the_man_page_has_every_flag(prefix):
    page = run("man", "--local-file", prefix / "share/man/man1/ratewell.1", env={"LC_ALL": "C"})
    for command in ["serve", "check", "replay"]:
        flags = set(re.findall(r"--[a-z-]+", run(prefix / "bin/ratewell", command, "--help")))
        assert flags - set(re.findall(r"--[a-z-]+", page)) == {"--help"}


def expect_it_to_limit_through_redis(program, redis, env=None):
    assert [run(program, redis.url, env=env).count("allowed") for _ in range(2)] == [3, 0]


def build_as_the_manual_says(marker, folder, clone, *settings):
    blocks = re.findall(r"```cmake\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S)
    [block] = [each for each in blocks if marker in each]
    shutil.copy(ROOT / "examples/login.cpp", folder)
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(app CXX)\nadd_executable(app login.cpp)\n"
        + block.replace("file:///path/to/ratewell", clone.as_uri()))
    run("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build", *settings)
    run("cmake", "--build", folder / "build", "--parallel", 2)
    return (folder / "build/CMakeCache.txt").read_text().lower()


def test_a_program_builds_by_find_package(prefix, clone, tmp_path, redis):
    cache = build_as_the_manual_says("find_package", tmp_path, clone,
                                     f"-DCMAKE_PREFIX_PATH={prefix}")
    assert not re.search("boost|absl|hiredis", cache)
    expect_it_to_limit_through_redis(tmp_path / "build/app", redis)


def test_a_program_builds_by_fetch_content(clone, tmp_path, redis):
    cache = build_as_the_manual_says("FetchContent", tmp_path, clone)
    assert "hiredis" in cache
    assert not re.search("boost_json|cli11|nghttp2|protobuf|spdlog|gtest|rapidcheck", cache)
    expect_it_to_limit_through_redis(tmp_path / "build/app", redis)


def test_a_program_builds_by_pkg_config(debian_root, tmp_path, redis):
    libraries = debian_root / "usr/lib"
    flags = run("pkg-config", "--cflags", "--libs", "ratewell",
                env={"PKG_CONFIG_PATH": f"{libraries}/pkgconfig"})
    run("g++", "-std=c++20", ROOT / "examples/login.cpp", "-o", tmp_path / "app", *flags.split())
    expect_it_to_limit_through_redis(tmp_path / "app", redis, {"LD_LIBRARY_PATH": str(libraries)})
