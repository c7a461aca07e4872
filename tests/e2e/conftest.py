import contextlib
import functools
import itertools

import pytest

pytest.register_assert_rewrite("harness", "load")

import harness  # noqa: E402


@pytest.fixture
def launch(tmp_path):
    """Starts a harness class in a folder of its own, and closes it after the test."""
    numbers = itertools.count()
    with contextlib.ExitStack() as running:
        def start(kind, *arguments, **options):
            started = kind(tmp_path / f"{kind.__name__}{next(numbers)}", *arguments, **options)
            return running.enter_context(contextlib.closing(started))
        yield start


@pytest.fixture
def serve(launch):
    return functools.partial(launch, harness.Server)


@pytest.fixture
def redis(launch):
    return launch(harness.Redis)


@pytest.fixture(params=["memory", "redis"])
def store(request):
    """The URL of each kind of store in turn."""
    return "memory" if request.param == "memory" else request.getfixturevalue("redis").url


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="rules.yaml"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path
    return write_file
