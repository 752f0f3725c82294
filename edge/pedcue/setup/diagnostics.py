"""The speed, memory and temperature of the running service on this board."""

from typing import Any

import msgspec

from pedcue.diagnostics.bench import summary, this_computer
from pedcue.diagnostics.running import running_service
from pedcue.settings import Settings
from pedcue.system import board
from pedcue.tap.protocol import MeasurementWindow

SECONDS = 15.0


def diagnostics(window: MeasurementWindow, settings: Settings) -> dict[str, Any]:
    """It holds no picture, position, name or address, so it can be sent to anyone."""
    steps = zip(window.measured, window.stages_ms, strict=True)
    frames = [(measured, stages_ms) for measured, stages_ms in steps if measured.size_px]
    cycles = [(measured.cycle, stages_ms) for measured, stages_ms in frames if measured.cycle]
    span_s = max(window.measured[-1].t_s - window.measured[0].t_s, 1e-3)
    further = sum(bool(each.cycle) for measured in window.measured for each in measured.further)
    service = running_service(settings)
    return this_computer() | {
        "runtime": {"threads": settings.runtime.threads, "network": settings.runtime.network},
        "cameras": len(settings.all_cameras),
        "size_px": frames[-1][0].size_px if frames else None,
        "seconds": round(span_s, 1),
        "frames_a_second": round(len(frames) / span_s, 1),
        "cycles_a_second": round(len(cycles) / span_s, 1),
        "further_cycles_a_second": round(further / span_s, 1),
        "boxes_a_cycle": round(sum(len(c.detections) for c, _ in cycles) / max(len(cycles), 1), 1),
        "cycle_stages_ms": {
            name: summary([stages_ms.get(name, 0.0) for _, stages_ms in cycles])
            for name in (cycles[0][1] if cycles else ())
        },
        "frame_ms": summary([sum(each.values()) for _, each in frames]) if frames else None,
        "exposure_to_cue_ms": summary(window.ages_ms) if window.ages_ms else None,
        "peak_memory_mb": window.peak_memory_mb,
        "reasons": msgspec.to_builtins(service.status.reasons) if service else None,
        "clock_mhz": board.clock_mhz(),
        "temperature_c": board.temperature_c(),
        "throttling": board.throttling(),
    }
