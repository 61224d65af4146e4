"""Write a file per method for its table stages to depend on. That of `auto` holds a digest of its source.

A DVC matrix can put a method's name in a path, and cannot look up its folders. Listing `auto`'s on
the matrix would rerun every other method with it.
"""

from gapless import methods
from gapless.project import folders
from gapless.project.params import Params
from gapless.project.template import PACKAGE, source_digest
from stages import run


def main(params: Params) -> None:
    for method in methods.names():
        digest = source_digest(PACKAGE / "methods" / "tables") if method == "auto" else "listed in dvc.yaml"
        folders.made(folders.DIGESTS / method).write_bytes(f"{digest}\n".encode())


if __name__ == "__main__":
    run(main)
