"""A real RTSP server on the loopback, MediaMTX, and FFmpeg as the camera that feeds it."""

import os
import shutil
import socket
import subprocess
import sys
from urllib.parse import quote

from support.rig import free_port, wait_for

MEDIAMTX = shutil.which("mediamtx", path=f"{os.environ['PATH']}:{sys.prefix}/mediamtx/bin")
PASSWORD = "s3cret@#pass"
_SETTINGS = """
logLevel: error
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
authInternalUsers:
- {{user: van, pass: "{password}", permissions: [{{action: publish}}, {{action: read}}]}}
paths: {{live: }}
"""


def playing(clip, *output, loops=-1, **options):
    """FFmpeg, which sends `clip` as fast as it was filmed."""
    command = ["ffmpeg", "-loglevel", "fatal", "-nostdin", "-re", "-stream_loop", str(loops)]
    return subprocess.Popen([*command, "-i", clip, *output], **options)


def as_a_camera_encodes(clip, path, keyframe_every=15):
    """With no B-frames."""
    x264 = ["-c:v", "libx264", "-preset", "ultrafast", "-bf", "0", "-g", str(keyframe_every)]
    subprocess.run(["ffmpeg", "-loglevel", "error", "-i", clip, *x264, path], check=True)
    return path


class RtspServer:
    def __init__(self, folder):
        self.port, self._settings = free_port(), folder / "mediamtx.yml"
        self._settings.write_text(_SETTINGS.format(port=self.port, password=PASSWORD))
        self.url = f"rtsp://van:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/live"
        self.server = self.camera = None

    def start(self, clip):
        def listens():
            assert self.server.poll() is None, "MediaMTX did not start"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        self.server = subprocess.Popen([MEDIAMTX, self._settings], cwd=self._settings.parent)
        wait_for(listens, "the RTSP server")
        self.camera = playing(clip, "-c", "copy", "-rtsp_transport", "tcp", "-f", "rtsp", self.url)
        return self

    def stop(self):
        for process in filter(None, (self.camera, self.server)):
            process.kill()
            process.wait()
