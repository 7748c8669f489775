# ruff: noqa: F821
import os
import sys

import lit.formats

config.name = "fxdnn"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
config.environment["FXDNN_CACHE_DIR"] = os.path.join(os.path.dirname(__file__), "Output", "cache")
config.substitutions.append(("%roundtrip", "fxdnn-opt %s --print-op-generic | fxdnn-opt | fxdnn-opt"))
config.excludes = ["Inputs"]
config.substitutions.append(("%blocks_with", f"{sys.executable} {os.path.dirname(__file__)}/blocks_with.py"))
