"""The plain values of libcamera's binding that picamera2 uses, for a Python without the binding."""

from dataclasses import dataclass, make_dataclass
from enum import Enum
from types import SimpleNamespace

PixelFormat = str
Size = make_dataclass("Size", ["width", "height"])
Rectangle = make_dataclass("Rectangle", ["x", "y", "width", "height"])
SensorConfiguration = make_dataclass("SensorConfiguration", [])
ControlType = Enum("ControlType", "Rectangle Size Other")
StreamRole = Enum("StreamRole", "Raw StillCapture VideoRecording Viewfinder")
Orientation = Enum(
    "Orientation",
    [f"Rotate{degrees}{mirror}" for degrees in (0, 90, 180, 270) for mirror in ("", "Mirror")],
)
CameraConfiguration = SimpleNamespace(Status=Enum("Status", "Valid Adjusted Invalid"))
Request = SimpleNamespace(Status=Enum("Status", "Pending Complete Cancelled"))
FrameMetadata = SimpleNamespace(Status=Enum("Status", "Success Error Cancelled"))


class Transform:
    def __init__(self, other=None, *, hflip=False, vflip=False, transpose=False):
        self.hflip, self.vflip, self.transpose = hflip, vflip, transpose
        vars(self).update(vars(other) if other else {})

    def __str__(self):
        return str(vars(self))


class ColorSpace:
    YcbcrEncoding = Enum("YcbcrEncoding", "Null Rec601 Rec709")
    Range = Enum("Range", "Full Limited")

    def __init__(self, other):
        vars(self).update(vars(other))

    def __str__(self):
        return str(vars(self))


def _colour_space(primaries, transfer, encoding, levels):
    fields = SimpleNamespace(
        primaries=primaries,
        transferFunction=transfer,
        ycbcrEncoding=ColorSpace.YcbcrEncoding[encoding],
        range=ColorSpace.Range[levels],
    )
    return staticmethod(lambda: ColorSpace(fields))


ColorSpace.Raw = _colour_space("Raw", "Linear", "Null", "Full")
ColorSpace.Sycc = _colour_space("Rec709", "Srgb", "Rec601", "Full")
ColorSpace.Smpte170m = _colour_space("Smpte170m", "Rec709", "Rec601", "Limited")
ColorSpace.Rec709 = _colour_space("Rec709", "Rec709", "Rec709", "Limited")


@dataclass(frozen=True)
class ControlId:
    name: str
    type: ControlType = ControlType.Other


def _ids(names):
    return {name: ControlId(name) for name in names.split()}


controls = SimpleNamespace(
    **_ids("AeExposureMode AfMode AnalogueGain ExposureTime FrameDurationLimits LensPosition"),
    **_ids("SensorTimestamp"),
    ScalerCrop=ControlId("ScalerCrop", ControlType.Rectangle),
    AeExposureModeEnum=Enum("AeExposureModeEnum", "Normal Short Long Custom"),
    AfModeEnum=Enum("AfModeEnum", "Manual Auto Continuous"),
)
properties = SimpleNamespace(
    **_ids("Model"), draft=SimpleNamespace(**_ids("ColorFilterArrangement"))
)
