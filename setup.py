"""Builds the Cython modules; everything else is declared in pyproject.toml."""

from functools import partial
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("edge/pedcue/forest/c")
# No -march: each vector kernel names its own target and is chosen at run time.
# Python's own flags ask for wrapping integers, which keeps loops from being vectorised.
FLAGS = ["-O3", "-fno-wrapv", "-fno-math-errno", "-std=gnu11", "-fvisibility=hidden", "-g0"]

module = partial(
    Extension,
    extra_compile_args=FLAGS,
    # The stable ABI: one wheel serves Bookworm's Python 3.11 and Trixie's 3.13.
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    py_limited_api=True,
)
native = module(
    "pedcue.forest._native",
    sources=["edge/pedcue/forest/_native.pyx", *sorted(map(str, KERNELS.glob("*.c")))],
    depends=sorted(map(str, KERNELS.glob("*.h"))),
    include_dirs=[str(KERNELS)],
)
perception = module(
    "pedcue.perception._native", sources=["edge/pedcue/perception/_native.pyx"], libraries=["m"]
)
tracking = module(
    "pedcue.scene.tracking",
    sources=["edge/pedcue/scene/tracking.pyx"],
    # No fused multiply-adds, so that a Pi and the desktop that replays its log round alike.
    extra_compile_args=[*FLAGS, "-ffp-contract=off"],
    libraries=["m"],
)

setup(
    ext_modules=cythonize([native, perception, tracking], language_level=3),
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
