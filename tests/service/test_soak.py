import pytest

from support import rig, soak


@pytest.mark.skipif(not rig.MOSQUITTO, reason="needs mosquitto")
def test_the_service_comes_through_every_kind_of_fault(tmp_path):
    tally, thrown = soak.soak(tmp_path, frames=500, calm_s=0.2)
    assert tally.frames >= 500
    assert len(thrown) == 8
    assert tally.reasons["stopped"] == 1
