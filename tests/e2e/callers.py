"""Drives our Node and Python clients, a call at a time."""

import json
import subprocess

from harness import PATIENCE, ROOT, environment

CLIENTS = ["node", "Ratewell", "AsyncRatewell"]


class Caller:
    """One client, in a process of its own. Options and results have Python's names."""

    def __init__(self, folder, program, env=None, **options):
        folder.mkdir()
        self.errors = folder / "errors"
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                [*program, json.dumps({"timeout": PATIENCE, **options})], cwd=folder, text=True,
                env=environment(env), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors)

    def start(self, call, request):
        print(json.dumps([call, request]), file=self.process.stdin, flush=True)

    def result(self):
        line = self.process.stdout.readline()
        assert line, self.errors.read_text()
        return json.loads(line)

    def __call__(self, call, request):
        self.start(call, request)
        return self.result()

    def close(self):
        """Once its input ends, nothing of the client may keep it alive."""
        try:
            self.process.communicate(timeout=PATIENCE)
        finally:
            self.process.kill()


def program_of(client, node_app, python):
    if client == "node":
        return ["node", node_app / "calls.mjs"]
    return [python, ROOT / "tests/e2e/apps/calls.py", client]
