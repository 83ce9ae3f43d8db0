import runpy
import shutil

from tests.readme import follow_readme
from tests.servers import FLATS, serving


def test_readme_calls_work_as_written(tmp_path):
    with serving(tmp_path) as server:
        follow_readme(server.url.removeprefix("http://"))


def test_example_table_is_what_its_script_writes(tmp_path):
    runpy.run_path(shutil.copy(FLATS.with_name("make_flats.py"), tmp_path), run_name="__main__")
    assert (tmp_path / FLATS.name).read_bytes() == FLATS.read_bytes()
