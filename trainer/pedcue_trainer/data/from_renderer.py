"""Samples from the simulator's people: less real than photos, but with exact labels."""

from collections.abc import Iterator

from tqdm import tqdm

from pedcue.forest import CropFrontEnd
from pedcue.perception.orientation import complete_boxes
from pedcue_trainer.data.samples import CropSample, Guess, Label, cut_sample
from pedcue_trainer.recipes.schema import Part, RenderedSource
from pedcue_trainer.simulate.scenario import POSTURE_OF

# The exact angles are spread, since neighbouring bins look alike and other labels are this coarse.
_SPREAD_DEG = 12


def rendered_samples(
    source: RenderedSource, part: Part, front: CropFrontEnd
) -> Iterator[CropSample]:
    from pedcue_trainer.simulate.render.portraits import portraits  # loads OpenGL

    drawn = portraits(
        source.people,
        source.views,
        riding_share=source.riding_share,
        resting_share=source.resting_share or 0,
    )
    for index, each in enumerate(tqdm(drawn, "render", source.people * source.views, leave=False)):
        name, person = f"rendered {index}", f"rendered person {index // source.views}"
        left, top, right, bottom = each.head_box
        middle, half = (left + right) / 2, (bottom - top) / 2
        head = middle - half, top, middle + half, bottom
        head_yaw = (Guess(each.head_yaw_deg, _SPREAD_DEG),)
        if part == "head":
            labels: dict[str, Label] = {"yaw": head_yaw, "presence": "head"}
            yield cut_sample(front, each.image, head, name, person, labels)
        elif each.pose != "standing":
            labels = {"presence": "person", "kind": "pedestrian", "posture": POSTURE_OF[each.pose]}
            box = complete_boxes(each.box[None], len(each.image))[0]
            yield cut_sample(front, each.image, box, name, person, labels)
        else:
            labels = {"yaw": (Guess(each.body_yaw_deg, _SPREAD_DEG),), "head_yaw": head_yaw}
            labels |= {"presence": "person", "kind": "cyclist" if each.rides else "pedestrian"}
            labels["posture"] = "upright"
            yield cut_sample(front, each.image, each.box, name, person, labels, head)
