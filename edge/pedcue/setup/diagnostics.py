"""What the running service does on this board, to put in the place of our estimates for a Pi."""

from typing import Any

import msgspec

from pedcue.diagnostics.bench import summary, this_computer
from pedcue.diagnostics.doctor import running_service
from pedcue.settings import Settings
from pedcue.system import board
from pedcue.tap.protocol import Stretch

SECONDS = 15.0


def diagnostics(stretch: Stretch, settings: Settings) -> dict[str, Any]:
    """With no picture, position, name or address, so that it can be sent to anyone."""
    steps = zip(stretch.measured, stretch.stages_ms, strict=True)
    frames = [(measured, stages_ms) for measured, stages_ms in steps if measured.size_px]
    cycles = [(measured.cycle, stages_ms) for measured, stages_ms in frames if measured.cycle]
    span_s = max(stretch.measured[-1].t_s - stretch.measured[0].t_s, 1e-3)
    further = sum(bool(each.cycle) for measured in stretch.measured for each in measured.further)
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
        "exposure_to_cue_ms": summary(stretch.ages_ms) if stretch.ages_ms else None,
        "peak_memory_mb": stretch.peak_memory_mb,
        "reasons": msgspec.to_builtins(service.status.reasons) if service else None,
        "clock_mhz": board.clock_mhz(),
        "temperature_c": board.temperature_c(),
        "throttling": board.throttling(),
    }
