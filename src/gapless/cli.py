"""The `gapless` command. It imports nothing heavy until the arguments are known to be good."""

import argparse
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from gapless import __version__, methods
from gapless.base.errors import exit_status


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gapless: error: {message} (see `{self.prog} --help`)\n")


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text!r} is not above 0")
    return float(text)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading a table").add_argument
    add("--exclude", action="append", default=[], metavar="COLUMN", help="pass it through, and use it as no input")
    add("--na", action="append", default=[], metavar="TEXT", help="this text marks a gap")
    add("--keep", action="append", default=[], metavar="TEXT", help="this text, such as NA, is a label and no gap")
    add("--text", action="append", default=[], metavar="COLUMN", help="it holds labels, though they look like numbers")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, where the file is ambiguous")
    add("--dates", choices=["dmy", "mdy"], help="day or month first, where the file is ambiguous")
    add("--encoding", default="utf-8", help="default: utf-8")


def _add_running(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seed", type=_whole, default=0)
    add("--effort", type=_positive, default=1.0, help="multiplies the length of training (default: 1)")
    add("--device", choices=["auto", "cpu", "cuda"], default="auto")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--overwrite", "--force", action="store_true", help="replace outputs that exist")


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="gapless", description="Fill the gaps in tables and images, and find which method does it best.")
    top.add_argument("--version", action="version", version=f"gapless {__version__}")
    commands = top.add_subparsers(dest="command", required=True)

    fill = commands.add_parser("fill", help="write a copy with the gaps filled")
    fill.add_argument(
        "input", type=Path, help="a CSV, TSV or Parquet table, a .npy array, an image, or a folder of images"
    )
    fill.add_argument("-o", "--output", type=Path, required=True)
    fill.add_argument("--method", choices=methods.names(), help="default: auto")
    fill.add_argument(
        "--draws", type=_whole, metavar="N", help="write N random completions, numbered, for multiple imputation"
    )
    fill.add_argument("--save", type=Path, metavar="FILE", help="keep the fitted imputer")
    fill.add_argument("--model", type=Path, metavar="FILE", help="apply a saved imputer, and fit none")
    fill.add_argument("--masks", type=Path, help="images: masks named like them, or one for all, white where to fill")
    fill.add_argument("--train", type=Path, help="images: more of them to learn from")
    _add_running(fill)
    _add_reading(fill)

    compare = commands.add_parser("compare", help="hide some observed values, and rank the methods on them")
    compare.add_argument("input", type=Path, help="a CSV, TSV or Parquet table, or a folder of images")
    compare.add_argument("--target", metavar="COLUMN", help="also rank the ways to predict this class column")
    compare.add_argument("--methods", nargs="+", choices=methods.names(), metavar="METHOD")
    compare.add_argument("--rate", type=_positive, default=0.2, help="the share to hide (default: 0.2)")
    compare.add_argument(
        "--mechanism", help="tables: mcar (default), mar, mnar; images: localized (default), mcar, square"
    )
    compare.add_argument(
        "-o", "--output", "--report", type=Path, help="the HTML report (default: a new INPUT-report.html here)"
    )
    _add_running(compare)
    _add_reading(compare)

    init = commands.add_parser("init", help="write a DVC project: the papers' benchmark, or one on your data")
    init.add_argument("folder", type=Path)
    init.add_argument("--data", type=Path, help="a table, or a folder of images")
    init.add_argument("--target", metavar="COLUMN", help="the table's class column")
    _add_reading(init)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    return exit_status(
        lambda: importlib.import_module(f"gapless.commands.{arguments.command}").main(arguments), "gapless"
    )


def script() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    gc.set_threshold(100_000)  # importing torch and pandas makes many objects, and no garbage
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # column names, in any terminal
    status = main()
    sys.stdout.flush()
    os._exit(status)  # the interpreter takes half a second to unload torch
