import pytest

from pedcue.errors import PedcueError
from pedcue.storage import durable
from support.power_cuts import cut_every_write, kill_updates


def test_a_cut_at_any_write_leaves_the_old_or_the_new_model_whole(unit):
    assert set(cut_every_write(unit)) == {3, 4}


@pytest.mark.parametrize(
    ("name", "careless"),
    [
        ("write_synced", lambda path, data: path.write_bytes(data)),
        ("sync_folder", lambda path: None),
    ],
)
def test_the_simulated_cut_notices_a_missing_sync(unit, monkeypatch, name, careless):
    monkeypatch.setattr(durable, name, careless)
    with pytest.raises((AssertionError, OSError, PedcueError)):
        cut_every_write(unit)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_update_leaves_the_old_or_the_new_model_whole(unit):
    files = {"body.crpf": bytes(200_000), "head.crpf": bytes(100_000)}
    assert kill_updates(unit, files, 20).total() == 20
