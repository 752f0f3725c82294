"""The zones around the vehicle: which one a place is in, and which of them the cameras cover."""

from collections.abc import Iterable

from pedcue.messages import Zone
from pedcue.settings import Settings, Vehicle
from pedcue.world.parameters import ADULT_M, COMMON, PARAMETERS
from pedcue.world.sensors.camera import CameraSensor
from pedcue.world.sensors.coverage import Coverage

P, COVERAGE = PARAMETERS.zone, PARAMETERS.coverage

Place = tuple[float, float]
"""Forward and left of the middle of the front bumper, in metres."""

_AHEAD_M = 15.0


def zone_of(x_m: float, y_m: float, vehicle: Vehicle, reversing: bool) -> Zone:
    aside_m = abs(y_m) - vehicle.width_m / 2
    if x_m >= 0 or (aside_m < 0 and x_m > -vehicle.tail_m / 2):
        return "close" if max(x_m - COMMON.body_radius_m, aside_m) <= P.close_m else "ahead"
    if aside_m < 0 or (x_m < -vehicle.tail_m and (reversing or aside_m < P.close_aside_m)):
        return "behind"
    return "left" if y_m > 0 else "right"


def zone_places(settings: Settings) -> dict[Zone, frozenset[Place]]:
    """A zone is covered if some camera shows the head of an adult at each of its places.

    The bumper's corners are judged only if the settings say how far behind it the camera is.
    """
    vehicle, near_m = settings.vehicle, COVERAGE.nearest_ahead_m
    half_m, tail_m = vehicle.width_m / 2, vehicle.tail_m
    inner_m = max(half_m - COMMON.body_radius_m, 0)
    width_m = (0.0, inner_m, -inner_m)
    flank = [
        (-share * tail_m, half_m + aside_m)
        for share in (0.1, 0.5, 1)
        for aside_m in (P.brushing_m, P.flank_m)
    ]
    return {
        "ahead": frozenset([(_AHEAD_M, 0.0)]),
        "close": frozenset(
            (near_m, y_m) for y_m in width_m[: 3 if settings.camera.to_bumper_m else 1]
        ),
        "left": frozenset(flank),
        "right": frozenset((x_m, -y_m) for x_m, y_m in flank),
        "behind": frozenset((-tail_m - x_m, y_m) for x_m in (near_m, P.close_m) for y_m in width_m),
    }


def shown_places(coverage: Coverage, places: Iterable[Place]) -> frozenset[Place]:
    return frozenset(
        each for each in places if coverage.share_in_view(*each, ADULT_M) >= COVERAGE.head_share
    )


def coverages(settings: Settings, size_px: tuple[int, int]) -> dict[str, Coverage]:
    """The coverage of each camera, from its settings alone."""
    found = {}
    for name, each in settings.all_cameras.items():
        camera = CameraSensor(each, settings.vehicle, name)
        camera.resize(size_px)
        found[name] = camera.coverage()
    return found


def covered_zones(settings: Settings, size_px: tuple[int, int]) -> set[Zone]:
    views = coverages(settings, size_px).values()
    return {
        zone
        for zone, places in zone_places(settings).items()
        if not places.difference(*(shown_places(view, places) for view in views))
    }


def blind_zone_advice(settings: Settings, size_px: tuple[int, int]) -> str | None:
    """Says what is wrong if the fitting leaves a blind zone before the bumper, and else None."""
    if "close" in covered_zones(settings, size_px):
        return None
    return (
        f"an adult who stands {COVERAGE.nearest_ahead_m:g} m before the bumper could be unseen, "
        "so at low speed the cue is unknown (blind_zone); tilt the camera down, lower it or fit a "
        "wider lens"
    )
