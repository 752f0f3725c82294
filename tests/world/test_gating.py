import numpy as np
import pytest
from scipy.stats import chi2

from pedcue.measurements import Detection
from pedcue.world.ego.odometry import Travel
from pedcue.world.filters.imm import Dynamics, Transition
from pedcue.world.parameters import PARAMETERS
from pedcue.world.sensors.camera import CameraSensor
from pedcue.world.sensors.gating import associate
from pedcue.world.sensors.projection import boxes_px
from pedcue.world.tracking.track import Track
from support.stories import CAMERA, MODELS, SIZE_PX

P = PARAMETERS.box
DYNAMICS = Dynamics(MODELS.priors.behaviour, MODELS.priors.boxes.bias_s)
HEIGHT, ABOVE_HORIZON = 0.15, 0.04


def observed(aside=0.0, down=0.0, growth=0.0):
    """A box so thin that overlap plays no part. It is moved in its own heights."""
    camera = CameraSensor(CAMERA)
    camera.resize(SIZE_PX)
    middle, top = 0.26 + aside * HEIGHT, -ABOVE_HORIZON + down * HEIGHT
    outline = middle - 1e-3, top, middle + 1e-3, top + HEIGHT * np.exp(growth)
    (box,) = boxes_px([outline], camera.lens, camera.viewpoint)
    return camera.observe([Detection(box, 0.9)], MODELS.priors.boxes)[0]


@pytest.mark.parametrize("unseen_s", [0.0, 0.2])
def test_a_box_is_admitted_up_to_the_squared_mahalanobis_distance_of_the_gate(unseen_s):
    track = Track(observed(), DYNAMICS, 0.1)
    track.update(0.0, observed(), DYNAMICS)
    still = dict.fromkeys(["distance_m", "turn_rad", "realigned_rad", "lever_m"], 0.0)
    errors = {"speed_sd_mps": 1.0, "heading_sd_rad": 0.01, "yaw_rate_sd_radps": 0.01}
    step = Transition(DYNAMICS, dt_s=unseen_s, camera_x_m=-CAMERA.to_bumper_m, **still, **errors)
    track.predict(Travel(unseen_s), step, 0.0, None)

    range_m, bearing = track.line_of_sight
    _, top, _, bottom = track.silhouette.outline
    height = bottom - top
    along, across = np.array([[1, 0], [0, 1]]) * np.cos(bearing) + np.array(
        [[0, 1], [-1, 0]]
    ) * np.sin(bearing)
    jacobian = np.array([across / height, along * top / height, along]) / range_m
    variances = np.diag(jacobian @ np.array(track.motion.covariance)[:2, :2] @ jacobian.T)
    sds = np.sqrt(variances + np.square([P.place_sd_heights, P.place_sd_heights, P.size_sd_share]))
    for direction in np.array([[1, 0, 0], [-0.6, 0.8, 0], [0.6, 0, -0.8]]):
        inside, outside = (
            observed(*direction * sds * chi2.ppf(0.999, 3) ** 0.5 * k) for k in (0.98, 1.02)
        )
        assert associate([track.gate()], [inside]) == [inside]
        assert associate([track.gate()], [outside]) == [None]
