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
world = [
    module(
        ".".join(path.with_suffix("").parts[1:]),
        sources=[str(path)],
        # No fused multiply-adds, so that a Pi and the desktop that replays its log round alike.
        extra_compile_args=[*FLAGS, "-ffp-contract=off"],
        libraries=["m"],
    )
    for path in sorted(Path("edge/pedcue/world").rglob("*.pyx"))
]
DIRECTIVES = {"language_level": 3, "auto_pickle": False, "autotestdict": False}
WORLD_DIRECTIVES = DIRECTIVES | {
    "allow_none_for_extension_args": False,
    "cdivision": True,
    "cpow": True,
    "infer_types": True,
    # Plain C functions are smaller, and this form of signature lets stubtest check them.
    "binding": False,
    "embedsignature": True,
    "embedsignature.format": "clinic",
}

setup(
    ext_modules=[
        *cythonize([native, perception], compiler_directives=DIRECTIVES),
        *cythonize(world, compiler_directives=WORLD_DIRECTIVES),
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
