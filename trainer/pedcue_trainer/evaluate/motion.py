"""The vehicle's motion as the picture gives it, against the truth."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pedcue.bundle import Bundle
from pedcue.records import USUAL_FPS, VehicleMotion
from pedcue.settings import Settings
from pedcue.sources.images import read_folder
from pedcue_trainer.data.kitti_raw import RawDrive
from pedcue_trainer.drive_logs import measure, replay


class MotionErrors(NamedTuple):
    """Errors are medians over the frames that have a speed. The speed's errors are relative."""

    known_share: float
    speed: float
    speed_bias: float
    yaw_rate_dps: float
    disputed_share: float
    """The share of frames that dispute the true speed or yaw rate when those are reported."""


def motion_errors(drive: RawDrive, bundle: Bundle) -> MotionErrors:
    settings, models = Settings(camera=drive.camera), bundle.world_models
    seen = list(measure(read_folder(drive.images, drive.camera.fps or USUAL_FPS), bundle, settings))
    motions = [message.vehicle for message in replay(seen, models, settings)]
    speeds_mps, rates_dps = np.array(
        [(each.speed_mps, each.yaw_rate_dps) for each in motions], float
    ).T
    reports = map(VehicleMotion, drive.speeds_mps.tolist(), drive.yaw_rates_dps.tolist())
    reported = (replace(each, vehicle=report) for each, report in zip(seen, reports, strict=True))
    disputed = [
        not {"speed_disputed", "yaw_rate_disputed"}.isdisjoint(message.reasons)
        for message in replay(reported, models, settings)
    ]
    shares = speeds_mps / drive.speeds_mps - 1
    return MotionErrors(
        known_share=float(np.isfinite(speeds_mps).mean()),
        speed=float(np.nanmedian(np.abs(shares))),
        speed_bias=float(np.nanmedian(shares)),
        yaw_rate_dps=float(np.nanmedian(np.abs(rates_dps - drive.yaw_rates_dps))),
        disputed_share=float(np.mean(disputed)),
    )
