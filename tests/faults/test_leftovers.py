"""What a killed process leaves in the system's temporary directory."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.calls import train, upload
from tests.faults.support import descendants, is_gone, kill
from tests.servers import eventually, serving


@pytest.mark.thorough
def test_next_start_removes_a_killed_servers_files_and_no_one_elses(tmp_path, monkeypatch):
    with TemporaryDirectory() as folder:  # short enough for a socket's path
        monkeypatch.setenv("TMPDIR", folder)
        (foreign := Path(folder, "pymp-of-another-program")).mkdir()
        with serving(tmp_path) as killed:
            family = descendants(killed)
            kill(killed.process, *family)
            eventually(lambda: all(map(is_gone, family)))
        [left] = set(Path(folder).iterdir()) - {foreign}
        with serving(tmp_path) as first, serving(tmp_path):
            assert not left.exists()
            assert len(list(Path(folder).glob("pymp-*"))) == 3
            train(first.client, upload(first.client))
        assert list(Path(folder).glob("pymp-*")) == [foreign]
