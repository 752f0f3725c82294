import cv2
import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from safetensors.torch import load_file

from pedcue import PedcueError, default_bundle
from pedcue.perception.detector import load_detector
from pedcue.perception.detector.grids import BOX_CODE_OFFSET, BOX_CODE_STRIDES
from pedcue.perception.detector.street import CAUSES_OF_BLINDNESS, WHOLE_STRIDES
from pedcue.records import Detections
from pedcue_trainer.cli.fit import command as fit_command
from pedcue_trainer.data import camvid
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.detector import crop as crop_module
from pedcue_trainer.detector import job, probing, training
from pedcue_trainer.detector import sampler as sampler_module
from pedcue_trainer.detector.batch import Batch
from pedcue_trainer.detector.crop import ROAD_STRIDE, Crop
from pedcue_trainer.detector.damage import damaged
from pedcue_trainer.detector.loss import detection_loss, ground_loss
from pedcue_trainer.detector.material import Material
from pedcue_trainer.detector.mining import mine
from pedcue_trainer.detector.network import Network, People
from pedcue_trainer.detector.pasting import paste_walkers
from pedcue_trainer.detector.pictures import Picture, halvings
from pedcue_trainer.detector.recipe import Data, Recipe, Training
from pedcue_trainer.detector.sampler import CropSampler
from pedcue_trainer.detector.streets import camvid_labels, jaad_labels

BOX = np.array([[200, 100, 260, 280]], np.float32)
NO_BOXES = np.zeros((0, 4), np.float32)
FIGURE = np.full((40, 16, 4), 255, np.uint8)


def white_person_on_black():
    image = np.zeros((400, 600, 3), np.uint8)
    image[100:280, 200:260] = 255
    return image


def blue_road_from(row):
    image = np.zeros((400, 600, 3), np.uint8)
    image[row:, :450, 2] = 255
    road = np.ascontiguousarray(image[::2, ::2, 2])
    return Picture(halvings(image), NO_BOXES, np.zeros(0), NO_BOXES, road, float(row))


@pytest.fixture
def material():
    picture = Picture(halvings(white_person_on_black()), BOX, np.ones(1), NO_BOXES)
    return Material([picture], {"one": [picture]}, [])


@pytest.fixture
def plain_light(monkeypatch):
    monkeypatch.setattr(sampler_module, "relight", lambda image, *_: image)
    monkeypatch.setattr(crop_module, "_ROLL_SIGMA_DEG", 0)


@pytest.mark.parametrize("kind", ["far", "near"])
def test_boxes_follow_the_pixels_through_scaling_mirroring_and_collage(material, plain_light, kind):
    draw, rng, people = getattr(CropSampler(material, 0.5), kind), np.random.default_rng(0), 0
    for _ in range(60):
        crop = draw((192, 160), (20, 200), rng)
        white = crop.image[..., 0] > 127
        for left, top, right, bottom in np.vstack([crop.people, crop.ignored]):
            assert white[round(top) + 1 : round(bottom - 1), round(left) + 1 : int(right - 1)].all()
            white[int(top) : int(bottom) + 1, int(left) : int(right) + 1] = False
        assert not white.any()
        people += len(crop.people)
    assert people > 40


def test_road_and_horizon_follow_the_pixels(material, plain_light):
    sampler = CropSampler(Material(material.photos, {"one": [blue_road_from(220)]}, []), 1)
    rng = np.random.default_rng(0)
    for _ in range(20):
        crop = sampler.frame((160, 352), rng)
        blue = crop.image[..., 2] > 127
        assert (blue[2::ROAD_STRIDE, 2::ROAD_STRIDE] == (crop.road > 127)).mean() > 0.96
        assert blue.any(axis=1).argmax() == pytest.approx(max(crop.horizon_px, 0), abs=1)


def test_pasted_people_are_as_tall_as_their_place_on_the_road_asks():
    rng, ratios = np.random.default_rng(0), []
    for height_px in rng.uniform(20, 90, 60):
        crop = Crop(np.full((300, 400, 3), 200, np.uint8), horizon_px=120.0)
        crop.road = np.full((75, 100), 255, np.uint8)
        paste_walkers(crop, [FIGURE * np.uint8([0, 0, 0, 1])], height_px, rng)
        ratios += [(bottom - 120) / (bottom - top) for _, top, _, bottom in crop.people]
    assert len(ratios) > 40
    assert 0.5 < min(ratios) < 0.7
    assert 1.3 < max(ratios) < 2.7  # a child beside an adult


def outputs_for(box, logit=-12.0):
    """What a network would give if each of its cells saw `box`."""
    outputs = People([], [])
    for stride in WHOLE_STRIDES:
        y, x = (np.mgrid[: 128 // stride, : 128 // stride] + 0.5) * stride
        reach = np.stack([x - box[0], y - box[1], box[2] - x, box[3] - y]) / stride
        codes = (reach[None] - BOX_CODE_OFFSET) / BOX_CODE_STRIDES
        outputs.codes.append(torch.tensor(codes, requires_grad=True))
        outputs.logits.append(torch.full((1, 1, *x.shape), logit))
    return outputs


def batch_of(*labels, **more):
    return Batch.of([Crop(np.zeros((32, 32, 3), np.uint8), *labels, **more)])


def test_the_loss_pulls_a_shifted_box_back():
    box = np.array([40, 30, 60, 80], np.float32)
    outputs = outputs_for(box + 4)
    detection_loss(outputs, batch_of(box[None])).backward()
    descent = -outputs.codes[0].grad.sum((0, 2, 3))
    assert descent.sign().tolist() == [1, 1, -1, -1]  # left and top outward, the others inward


def test_firing_costs_on_an_empty_street_but_not_in_an_ignored_area():
    outputs = outputs_for([0, 0, 1, 1], logit=2.0)
    assert detection_loss(outputs, batch_of()) > 1
    everywhere = np.array([[0, 0, 128, 128]], np.float32)
    assert detection_loss(outputs, batch_of(NO_BOXES, everywhere)) == 0


def test_the_ground_is_taught_only_where_it_is_known():
    outputs = torch.full((1, 5, 4, 4), -9.0)
    outputs[:, :, 2:] = 9.0
    street = batch_of(road=np.repeat(np.uint8([0, 255]), 32).reshape(8, 8), horizon_px=16.0)
    assert ground_loss(outputs, street) < 0.01
    assert ground_loss(-outputs, street) > 9
    assert ground_loss(-outputs, batch_of()) == 0


def test_the_teacher_adds_whom_it_is_sure_of_and_excuses_whom_it_suspects(shared):
    clip = Jaad(shared / "data/jaad").clip("video_0044")
    alone, _, ignored_alone = jaad_labels(clip, 100, Detections(NO_BOXES, np.zeros(0)))
    boxes = np.vstack([alone[:1] + 2, BOX, BOX + 100, BOX + 200]).astype(np.float32)
    people, _, ignored = jaad_labels(clip, 100, Detections(boxes, np.array([0.9, 0.9, 0.4, 0.1])))
    assert people.tolist() == [*alone.tolist(), *BOX.tolist()]
    assert ignored.tolist() == [*ignored_alone.tolist(), *(BOX + 100).tolist()]


def test_a_mask_gives_lone_people_and_vetoes_the_teacher():
    mask = np.zeros((100, 200), np.uint8)
    mask[20:60, 10:22] = mask[20:60, 60:110] = camvid.PEDESTRIAN
    in_the_group, a_post = [60, 20, 74, 60], [150, 20, 162, 60]
    found = Detections(np.float32([in_the_group, a_post]), np.array([0.5, 0.9]))
    people, ignored = camvid_labels(mask, found)
    assert people.tolist() == [in_the_group, [10, 20, 22, 60]]
    assert ignored.tolist() == [[60, 20, 110, 60]]


def test_mining_keeps_false_boxes_and_never_a_labelled_person(material):
    class FiresTwice:
        def in_band(self, images):
            size = np.array(images.shape[:1:-1] * 2)
            outputs = People([], [])
            for box in (BOX[0], BOX[0] + (250, 0, 250, 0)):
                stride = WHOLE_STRIDES[len(outputs.logits)]
                reach = (box * size / (600, 400, 600, 400) / stride - 0.5) * (-1, -1, 1, 1)
                codes = (reach - BOX_CODE_OFFSET) / BOX_CODE_STRIDES
                outputs.codes.append(torch.tensor(codes).view(1, 4, 1, 1))
                outputs.logits.append(torch.full((1, 1, 1, 1), 3.0))
            return outputs

    mistakes = mine(FiresTwice(), material.photos, np.random.default_rng(0))
    np.testing.assert_allclose(mistakes, [[0, 450, 100, 510, 280]], atol=0.1)


@pytest.mark.parametrize("cause", CAUSES_OF_BLINDNESS)
def test_one_seed_is_one_damage(cause):
    image = np.random.default_rng(0).integers(256, size=(90, 160, 3), dtype=np.uint8)
    for seed in range(12):
        rngs = np.random.default_rng(seed), np.random.default_rng(seed)
        first, again = (damaged(image, image, cause, 50, rng) for rng in rngs)
        np.testing.assert_array_equal(first, again)
        assert not np.array_equal(first, image)


def test_compression_spoils_whoever_moves_more_than_what_stands_still():
    rng = np.random.default_rng(0)
    image = cv2.resize(rng.integers(90, 170, (24, 40, 3), np.uint8), (320, 192))

    def error(before):
        spoiled = [
            damaged(image, before, "compressed", 50, np.random.default_rng(n)) for n in range(8)
        ]
        return np.abs(np.array(spoiled) - image.astype(int)).mean()

    assert error(np.full_like(image, 130)) > 1.05 * error(image)


@pytest.mark.parametrize("gain", [0, 0.06], ids=["covered", "found, but too dark to read"])
def test_sight_is_labelled_by_the_people_whom_the_damage_hides(material, monkeypatch, gain):
    class FindsRed:
        def detect(self, image):
            boxes = camvid.patches(image[..., 0] > 1)
            return Detections(boxes, np.ones(len(boxes)))

    def left_half_covered(image, *_):
        gains = np.where(np.arange(image.shape[1]) > image.shape[1] / 2, 1, gain)
        return np.uint8(image * gains[:, None])

    monkeypatch.setattr(probing, "damaged", left_half_covered)
    monkeypatch.setattr(probing, "by_day", lambda image, *_: image)
    for share in ("UNDAMAGED", "PHOTO", "PADDED", "SPREAD", "PASSER_BY"):
        monkeypatch.setattr(probing, f"_{share}_SHARE", 0)
    drives = {"one": [blue_road_from(220)]}
    sampler, rng = (
        CropSampler(Material(material.photos, drives, [FIGURE]), 1),
        np.random.default_rng(0),
    )
    lessons = [probing.draw_lesson(sampler, FindsRed(), (160, 352), rng) for _ in range(8)]
    sight = np.array([lesson.sight for lesson in lessons])
    assert np.nanmean(sight[..., :9]) == 0
    assert np.nanmean(sight[..., 13:]) > 0.9
    assert not any(lesson.canvas[..., 0].any() for lesson in lessons)  # the probes are not shown


def test_an_interrupted_run_resumes_to_the_same_weights(material, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_SAVE_EVERY_STEPS", 2)
    for kind in ("FAR", "NEAR"):
        monkeypatch.setattr(training, kind, (2, (64, 64), (20, 50)))
    recipe = Recipe("detector", Data("", "", "", ""), Training(steps=4, mine_every_steps=1))
    rate_share = training.scheduled

    def run(name, interrupt_at=None):
        def rate_or_interrupt(step, steps):
            if step == interrupt_at:
                raise KeyboardInterrupt
            return rate_share(step, steps)

        monkeypatch.setattr(training, "scheduled", rate_or_interrupt)
        torch.manual_seed(0)
        training.train(Network(), material, recipe, tmp_path / name)
        return training.trained_network(tmp_path / name).state_dict()

    with pytest.raises(KeyboardInterrupt):
        run("resumed.pt", interrupt_at=3)
    torch.testing.assert_close(run("resumed.pt", interrupt_at=0), run("whole.pt"), rtol=0, atol=0)


@pytest.fixture
def recipe(shared, tmp_path):
    for folder in ("photos", "labels/boxes", "jaad"):
        (tmp_path / folder).mkdir(parents=True)
    Image.fromarray(white_person_on_black()).save(tmp_path / "photos/one.png")
    (tmp_path / "labels/boxes/one.txt").write_text("0 0.383 0.475 0.1 0.45\n")
    (tmp_path / "jaad/split.csv").write_text("video,split\nvideo_0010,train\n")
    for name in ("annotations/video_0010.xml", "JAAD_clips/video_0010.mp4"):
        (tmp_path / "jaad" / name).parent.mkdir()
        (tmp_path / "jaad" / name).symlink_to(shared / "data/jaad" / name)
    path = tmp_path / "tiny.toml"
    path.write_text(f"""
        kind = "detector"
        training = {{steps = 2, start_from = "default"}}
        sight = {{pictures = 4, epochs = 4}}
        export = {{width_px = 128, height_px = 128, calibration_images = 2}}
        [data]
        photos = "photos"
        photo_labels = "labels"
        jaad = "jaad"
        teacher = "{shared}/detectors/yolox_nano_416_fp16.tflite"
        frames_per_s = 1
        rendered_streets = 4
        rendered_people = 1
    """)
    return path


def test_fit_leaves_an_int8_file_that_the_runtime_loads(recipe, tmp_path):
    result = CliRunner().invoke(fit_command, [str(recipe), "--out", str(tmp_path / "run")])
    assert result.exit_code == 0, result.exception
    for name, kind in (("detector.tflite", "int8"), ("detector_float.tflite", "float32")):
        network = load_detector(tmp_path / "run" / name, 1)
        assert f"64x64 for the frame and 128x64 for the horizon, {kind}" in network.describe()
        found, maps = network.look(white_person_on_black())
        assert found.boxes.shape[1] == 4
        assert maps.road.shape == (12, 16)
    before, after = (
        load_file(each) for each in (job._DEFAULT_WEIGHTS, tmp_path / "run/weights.safetensors")
    )
    change = (before["far.0.lateral.conv.weight"] - after["far.0.lateral.conv.weight"]).abs()
    assert change.max() < 0.001


def test_compiling_without_a_sound_checkpoint_says_so(recipe, tmp_path):
    with pytest.raises(PedcueError, match="no checkpoint"):
        job.compile_model(recipe, tmp_path)
    (tmp_path / "checkpoint.pt").write_bytes(b"half a file")
    with pytest.raises(PedcueError, match=r"checkpoint.pt: damaged"):
        job.compile_model(recipe, tmp_path)


def test_another_programs_model_in_the_folder_is_left_alone(recipe, tmp_path):
    (tmp_path / "detector.tflite").write_bytes(b"someone's only copy")
    with pytest.raises(PedcueError, match=r"detector.tflite.*--force"):
        job.fit(recipe, tmp_path)
    (tmp_path / "detector.tflite").write_bytes((default_bundle() / "detector.tflite").read_bytes())
    with pytest.raises(PedcueError, match="no checkpoint"):
        job.compile_model(recipe, tmp_path)


def test_a_misspelt_key_is_refused_by_name(recipe, tmp_path):
    recipe.write_text(recipe.read_text().replace("frames_per_s", "frames_per_second"))
    with pytest.raises(PedcueError, match=r"tiny.toml.*frames_per_second"):
        job.fit(recipe, tmp_path / "run")


def test_clips_that_show_nobody_are_refused(recipe, tmp_path):
    recipe.write_text(recipe.read_text() + 'held_out = ["video_0010"]\n')
    with pytest.raises(PedcueError, match="must both show people"):
        job.fit(recipe, tmp_path / "run")
