"""The page's HTTP interface.

The files in static/ are the same on every unit, and are all that is served without the key. The key
comes in a header and never in a cookie, so no other site can make a browser send it.
"""

import functools
import hmac
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import flask
import msgspec
from msgspec import Meta, Struct

from pedcue.diagnostics.running import running_service
from pedcue.errors import PedcueError
from pedcue.setup import form, views
from pedcue.setup.fitting import Fitting, outputs_of
from pedcue.world.sensors.zones import blind_zone_advice

T = TypeVar("T")
Typed = Annotated[str, Meta(max_length=100)]

MOST_REQUEST_BYTES = 16 << 10
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; frame-ancestors 'none'; "
    "base-uri 'none'; form-action 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _VisitRequest(Struct):
    mark: int
    stature: Typed


class _OutputRequest(Struct):
    name: Typed
    works: bool | None = None
    """Without this, the request turns the output on for a moment."""


class _VerdictRequest(Struct):
    date: Typed


def make_app(
    fitting: Fitting, key: str, on_use: Callable[[], None], close: Callable[[], None]
) -> flask.Flask:
    app = flask.Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MOST_REQUEST_BYTES
    api = flask.Blueprint("api", __name__, url_prefix="/api")

    @api.before_request
    def admit() -> flask.Response | None:
        headers, own_origin = flask.request.headers, flask.request.host_url.rstrip("/")
        if not hmac.compare_digest(
            headers.get("Authorization", "").encode(), f"Bearer {key}".encode()
        ):
            return _json({"error": "this is not the unit's key; scan its label"}, 401)
        if headers.get("Origin", own_origin) != own_origin:
            return _json({"error": "another site may not use this page"}, 403)
        on_use()
        return None

    @api.post("/close")
    def close_page() -> flask.Response:
        response = _json({})
        response.call_on_close(close)
        return response

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    _add_views(api, fitting)
    _add_form(api, fitting)
    _add_tests(api, fitting)
    app.register_blueprint(api)
    app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
    app.register_error_handler(form.Mistakes, lambda each: _json({"mistakes": each.by_field}, 422))
    app.register_error_handler(PedcueError, lambda each: _json({"error": str(each)}, 409))
    app.register_error_handler(OSError, lambda each: _json({"error": str(each)}, 503))
    app.register_error_handler(msgspec.DecodeError, lambda each: _json({"error": str(each)}, 400))
    return app


def _add_views(api: flask.Blueprint, fitting: Fitting) -> None:
    @api.get("/state")
    def state() -> flask.Response:
        live, _ = fitting.tap.live_state()
        message, settings = live.message, live.settings
        service, vehicle = running_service(settings), settings.vehicle
        geometry = *settings.all_cameras.values(), vehicle, live.size_px
        cameras = [
            {
                "name": name,
                "reasons": message.cameras.get(name, message.reasons),
                "is_calibrated": camera.is_calibrated,
                "place_m": (-camera.to_bumper_m, camera.left_m),
            }
            for name, camera in settings.all_cameras.items()
        ]
        return _json(
            {
                "name": vehicle.name,
                "size_m": (vehicle.width_m, vehicle.tail_m),
                "geometry": str(hash((*views.seeing(live), *geometry))),
                "message": message,
                "cameras": cameras,
                "is_live": live.is_live,
                "is_moving": live.is_moving,
                "has_passed": fitting.records.has_passed,
                "can_undo": bool(fitting.saved.folder.versions()),
                "inputs": service.inputs if service else [],
                "links": service.links if service else {},
                "outputs": {name: name in fitting.confirmed for name in outputs_of(settings)},
                "button_presses": live.button_presses,
            }
        )

    @api.get("/picture/<name>")
    def picture(name: str) -> flask.Response:
        live, images = fitting.tap.live_state([name[:32]])
        if name not in images:
            raise PedcueError("this camera gives no picture")
        return flask.Response(views.camera_view(name, images[name], live), mimetype="image/jpeg")

    @api.get("/plan")
    def plan() -> flask.Response:
        live, _ = fitting.tap.live_state()
        png, reach_m = views.plan_view(live)
        return _json({"png": png, "reach_m": reach_m})


def _add_form(api: flask.Blueprint, fitting: Fitting) -> None:
    typed = functools.partial(_body, dict[Typed, Typed])

    @api.get("/form")
    def show_form() -> flask.Response:
        settings = fitting.settings()
        groups = {
            title: [field._asdict() for field in fields]
            for title, fields in form.field_groups(settings).items()
        }
        return _json({"groups": groups, "typed": form.typed_form(fitting.saved.table(), settings)})

    @api.post("/form/check")
    def check_form() -> flask.Response:
        (settings, missing), (live, _) = fitting.check_form(typed()), fitting.tap.live_state()
        advice = blind_zone_advice(settings, live.size_px)
        advice = f"still needed: {'; '.join(missing)}" if missing else advice
        return _json({"in_use": form.values_in_use(settings), "advice": advice})

    @api.post("/form")
    def save_form() -> flask.Response:
        fitting.save_form(typed())
        return _json({})

    @api.post("/undo")
    def undo() -> flask.Response:
        fitting.undo()
        return _json({})


def _add_tests(api: flask.Blueprint, fitting: Fitting) -> None:
    @api.post("/alert")
    def enable_alert() -> flask.Response:
        fitting.enable_alert()
        return _json({})

    @api.post("/output")
    def try_output() -> flask.Response:
        if (output := _body(_OutputRequest)).works is None:
            fitting.try_output(output.name)
        else:
            fitting.confirm_output(output.name, output.works)
        return _json({})

    @api.post("/bitrate")
    def find_bitrate() -> flask.Response:
        return _json({"text": fitting.find_bitrate()})

    @api.get("/walk")
    def show_walk() -> flask.Response:
        return _json(fitting.walk_result())

    @api.post("/walk")
    def visit() -> flask.Response:
        asked = _body(_VisitRequest)
        fitting.visit(asked.mark, asked.stature)
        return show_walk()

    @api.post("/angles")
    def save_angles() -> flask.Response:
        fitting.save_angles()
        return show_walk()

    @api.post("/verdict")
    def give_verdict() -> flask.Response:
        record = fitting.give_verdict(_body(_VerdictRequest).date)
        findings = [each._asdict() for each in record.findings]
        return _json({"has_passed": record.has_passed, "findings": findings})

    @api.get("/record")
    def record() -> flask.Response:
        if not (path := fitting.records.newest()):
            raise PedcueError("there is no record yet; run the checks first")
        return flask.Response(path.read_bytes(), mimetype="text/html")

    @api.get("/diagnostics")
    def diagnostics() -> flask.Response:
        return _json(fitting.diagnostics())


def _body(kind: type[T]) -> T:
    try:
        return msgspec.json.decode(flask.request.get_data(), type=kind)
    except (UnicodeDecodeError, RecursionError):
        raise msgspec.DecodeError("the request is not JSON in UTF-8") from None


def _json(value: Any, status: int = 200) -> flask.Response:
    return flask.Response(msgspec.json.encode(value), status, mimetype="application/json")
