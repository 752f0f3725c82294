"""A unit's two QR codes, for a terminal and as a label to print."""

import io
from typing import NamedTuple

import PIL.Image
import segno
import segno.helpers
from PIL import ImageDraw, ImageFont

from pedcue.setup.access import WifiNetwork, page_address

_CODE_PX, _MARGIN_PX = 480, 40


class Code(NamedTuple):
    title: str
    qr: segno.QRCode
    lines: tuple[str, ...]
    """The code's content as text, for a phone that cannot scan."""


def codes_of(key: str, unit_name: str | None) -> list[Code]:
    network, address = WifiNetwork.of(key, unit_name), page_address(key)
    wifi = segno.helpers.make_wifi_data(network.ssid, network.password, "WPA")
    said = f"Network: {network.ssid}", f"Password: {network.password}"
    return [
        Code("1. Join the unit's Wi-Fi", segno.make_qr(wifi, error="m"), said),
        Code("2. Open its fitting page", segno.make_qr(address, error="m"), (address,)),
    ]


def as_text(codes: list[Code]) -> str:
    text = io.StringIO()
    for code in codes:
        print(code.title, file=text)
        code.qr.terminal(text, border=2, compact=True)
        print(*code.lines, "", sep="\n", file=text)
    return text.getvalue()


def as_picture(codes: list[Code], unit_name: str | None) -> PIL.Image.Image:
    cell_px = _CODE_PX + 2 * _MARGIN_PX
    label = PIL.Image.new("L", (len(codes) * cell_px, _CODE_PX + 260), "white")
    pen = ImageDraw.Draw(label)

    def write(x_px: float, y_px: float, text: str, size_px: int) -> None:
        pen.text((x_px, y_px), text, "black", ImageFont.load_default(size_px), "ma", align="center")

    write(label.width / 2, 20, f"pedcue: {unit_name}" if unit_name else "pedcue", 36)
    for index, code in enumerate(codes):
        middle_px, png = (index + 0.5) * cell_px, io.BytesIO()
        code.qr.save(png, "png", scale=_CODE_PX // int(code.qr.symbol_size()[0]))
        picture = PIL.Image.open(png)
        label.paste(picture, (round(middle_px - picture.width / 2), 130))
        write(middle_px, 90, code.title, 30)
        write(middle_px, 130 + _CODE_PX, "\n".join(code.lines), 20)
    write(label.width / 2, label.height - 45, "Keep this like a key to the vehicle.", 24)
    return label
