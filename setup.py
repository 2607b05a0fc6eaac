"""Builds the C core. Everything else about the package is in pyproject.toml."""

from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NATIVE = Path("basestation/earbit/core/native")


class BuildCore(build_ext):
    def build_extension(self, extension: Extension) -> None:
        if self.compiler.compiler_type == "msvc":
            extension.extra_compile_args = ["/std:c11"]
        else:
            # No -march: AVX2 is chosen at run time. No fusing of operations: see native/simd.h.
            extension.extra_compile_args = [
                "-std=c11",
                "-O3",
                "-funroll-loops",
                "-ffp-contract=off",
            ]
            extension.libraries = ["m"]
        super().build_extension(extension)


setup(
    ext_modules=[
        Extension(
            "earbit.core._native",
            sources=sorted(path.as_posix() for path in NATIVE.glob("*.c")),
            depends=sorted(path.as_posix() for path in NATIVE.glob("*.h")),
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildCore},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
