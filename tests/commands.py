"""Run the command line as a user does."""

import csv
import io
import os
import subprocess
import sys
import time

COMMAND = [sys.executable, "-m", "kneegrade"]


def run(*arguments, env=None, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
        timeout=600,
        **options,
    )


def start(*arguments, env=None):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, **(env or {})},
    )


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
