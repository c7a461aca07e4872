"""Carries the ratewell program, for the client's `embedded` and as a command."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.execv(Path(__file__).with_name("ratewell"), sys.argv)
