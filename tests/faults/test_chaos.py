import pytest

from tests.faults.chaos import KINDS, wreak


@pytest.mark.thorough
def test_a_kill_of_each_kind_breaks_no_promise(tmp_path):
    counts = wreak(tmp_path, kills=len(KINDS), seed=0)
    assert counts["runs that took several attempts"] > 0
    assert counts["runs that succeeded"] > 0
