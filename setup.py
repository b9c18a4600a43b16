"""Build the compiled core. HMAX_OPENMP=0 leaves OpenMP out; threads then come from Python."""

import os
import sys
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError

CORE = Path("hmax_core")
DIRECTIVES = {
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
}


def files(pattern: str) -> list[str]:
    return sorted(path.as_posix() for path in CORE.glob(pattern))


class BuildCore(build_ext):
    def build_extensions(self) -> None:
        if self.compiler.compiler_type == "msvc":
            flags = []  # setuptools optimises fully there
        else:
            flags = ["-fno-wrapv", *(["-O1"] if self.debug else ["-O3", "-g0"])]
        for extension in self.extensions:
            extension.extra_compile_args = list(flags)
            if extension.name == "hmax_core.tasks" and self.has_openmp():
                extension.extra_compile_args.append("-fopenmp")
                extension.extra_link_args.append("-fopenmp")
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def has_openmp(self) -> bool:
        # On macOS and Windows, a second OpenMP runtime beside PyTorch's can crash the process.
        if sys.platform != "linux" or os.environ.get("HMAX_OPENMP") == "0":
            return False
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text(
                "#include <omp.h>\nint main(void) { return !omp_get_max_threads(); }\n"
            )
            try:
                built = self.compiler.compile([str(probe)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_shared_object(built, "p.so", folder, extra_postargs=["-fopenmp"])
            except CCompilerError:
                return False
        return True


extensions = [
    Extension(
        f"hmax_core.{Path(source).stem}",
        [source, *(files("kernels/*.c") if source.endswith("dispatch.pyx") else [])],
        include_dirs=[str(CORE)],
        depends=files("kernels/*.h"),
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
    )
    for source in files("*.pyx")
]
setup(
    ext_modules=cythonize(extensions, build_dir="build", compiler_directives=DIRECTIVES),
    cmdclass={"build_ext": BuildCore},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
