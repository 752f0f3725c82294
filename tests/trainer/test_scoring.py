import numpy as np
import pytest

from pedcue_trainer.evaluate.detection import Truth, average_precision, judge_frame, summarise

IN_VIEW, OCCLUDED, SMALL = [100, 100, 150, 300], [400, 100, 500, 300], [700, 100, 720, 160]
TRUTH = Truth(
    name="clip",
    frames=np.zeros(3, np.int64),
    boxes=np.array([IN_VIEW, OCCLUDED, SMALL], np.float32),
    people=np.array(["a", "b", "c"]),
    in_full_view=np.array([True, False, True]),
)


def judge(*boxes):
    scores = np.linspace(0.9, 0.5, len(boxes))
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    return judge_frame(TRUTH, 0, 1000, np.arange(len(boxes)), boxes, scores)


@pytest.mark.parametrize(
    ("boxes", "recall", "precision"),
    [
        ([], 0, 0),
        ([IN_VIEW], 1, 1),
        ([IN_VIEW, IN_VIEW], 1, 0.5),
        ([[100, 100, 150, 190]], 0, 0),
        ([IN_VIEW, [410, 100, 440, 200]], 1, 1),  # inside an occluded person
        ([IN_VIEW, [480, 100, 540, 300]], 1, 0.5),  # only a third inside
        ([IN_VIEW, [900, 100, 920, 165]], 1, 1),  # under 7% of the frame
        ([IN_VIEW, SMALL], 1, 1),
    ],
)
def test_what_counts_and_what_is_excused(boxes, recall, precision):
    figures = summarise(judge(*boxes))
    assert (figures["recall"].value, figures["precision"].value) == (recall, precision)


def test_small_people_are_recorded_for_recall_by_height():
    small = judge(SMALL)[1]
    assert small["reported"] and not small["counted"]
    assert small["height_share"] == pytest.approx(0.06)


def test_average_precision_of_a_worked_example():
    counted = np.array([True, False, True, True])
    reported = np.array([True, True, True, False])
    ranked, tied = np.array([0.9, 0.8, 0.7, 0]), np.array([0.5, 0.5, 0.5, 0])
    assert average_precision(counted, reported, ranked) == pytest.approx(1 / 3 + 1 / 3 * 2 / 3)
    assert average_precision(counted, reported, tied) == pytest.approx(2 / 3 * 2 / 3)
