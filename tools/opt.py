"""`fxdnn-opt`: parses IR, verifies it, runs passes and prints it."""

import argparse
import sys

from xdsl.xdsl_opt_main import xDSLOptMain

from fxdnn.passes.rules import RuleLog, recording


class OptMain(xDSLOptMain):
    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        arg_parser.add_argument(
            "--rule-statistics",
            action="store_true",
            help="print each rule's hits and reasons for declining, and the passes that found nothing",
        )

    def run(self) -> None:
        with recording(RuleLog()) as log:
            super().run()
        if self.args.rule_statistics:
            print(log, file=sys.stderr)


def main() -> None:
    OptMain("Parses, verifies, rewrites and prints fxdnn's IR.").run()
