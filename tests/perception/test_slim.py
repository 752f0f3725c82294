import shutil

from pedcue import Bundle, Pipeline, default_bundle
from pedcue.sources.video import read_video


def test_the_slim_network_warns_in_the_demo_too():
    pipeline = Pipeline(bundle=Bundle.load(network="slim"))
    frames = read_video(default_bundle().parent / "demo.mp4")
    assert "warning" in {pipeline.step(frame).message.cue for frame in frames}


def test_a_folders_only_detector_is_used_whichever_network_is_asked_for(tmp_path):
    frame = next(read_video(default_bundle().parent / "demo.mp4")).image

    def horizon(*folder, network):
        return Bundle.load(*folder, network=network).street.whole_pass(frame).maps.horizon

    shutil.copy(default_bundle() / "detector.tflite", tmp_path)
    assert horizon(tmp_path, network="slim") == horizon(network="full") != horizon(network="slim")
