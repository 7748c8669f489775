"""Copies libdnnl into the wheel. Its own package puts it in `<prefix>/lib`, which `pip install --target` discards."""

import importlib.metadata
import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

CARRIED = ("libdnnl.so.3", "LICENSE", "THIRD-PARTY-PROGRAMS")


def onednn_files() -> list[Path]:
    """None on a platform for which there is no such package."""
    try:
        files = importlib.metadata.files("onednn-cpu-gomp") or ()
    except importlib.metadata.PackageNotFoundError:
        return []
    return [Path(file.locate()) for file in files if file.name in CARRIED]


class BuildWithLibdnnl(build_py):
    def run(self) -> None:
        super().run()
        folder = Path(self.build_lib, "fxdnn", "runtime", "onednn", "lib")
        for file in () if self.editable_mode else onednn_files():
            folder.mkdir(exist_ok=True)
            shutil.copy(file, folder)


setup(
    cmdclass={"build_py": BuildWithLibdnnl},
    options={"bdist_wheel": {"plat_name": "linux_x86_64"}} if onednn_files() else {},
)
