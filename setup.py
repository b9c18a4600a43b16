from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

extensions = [
    Extension(f"hmax_core.{path.stem}", [path.as_posix()], extra_compile_args=["-O3"])
    for path in sorted(Path("hmax_core").glob("*.pyx"))
]
directives = {"boundscheck": False, "wraparound": False, "cdivision": True}
setup(ext_modules=cythonize(extensions, build_dir="build", compiler_directives=directives))
