"""Runs the README's curl calls."""

import json
import os
import re
import shutil
import subprocess

from tests.conftest import missing
from tests.servers import ROOT


def follow_readme(address):
    """Run the calls as written, but for the port, and check what they answer."""
    if not shutil.which("curl"):
        missing("curl is not installed")
    [block] = re.findall(r"```sh\n(curl .*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    calls = re.split(r"\n(?=curl )", block.replace("localhost:8000", address))
    env = {"PATH": os.environ["PATH"]}  # no proxy and no .curlrc
    dataset, run, predicted = (
        json.loads(subprocess.check_output(["sh", "-c", call], cwd=ROOT, env=env)) for call in calls
    )
    assert dataset["row_count"] == 400
    assert run["state"] == "succeeded"
    assert run["metrics"]["validation"]["r2"] > 0.95
    # By the rule in examples/make_flats.py this flat costs 1,376.
    assert 1250 < predicted["predictions"][0] < 1500
