"""Prints what fxdnn and the PyTorch in a folder require on AArch64, but for CUDA."""

import sys
import tomllib
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement

ARM = {"platform_machine": "aarch64", "python_version": "3.13", "extra": ""}

project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
(torch,) = distributions(name="torch", path=[sys.argv[1]])
for required in map(Requirement, [*project["project"]["dependencies"], *torch.requires]):
    is_wanted = not required.name.startswith(("torch", "cuda-", "nvidia-", "triton"))
    if is_wanted and (required.marker is None or required.marker.evaluate(ARM)):
        print(f"{required.name}{required.specifier}")
