"""Write a file per method, with a digest of what only some of the methods depend on.

A DVC matrix can put a method's name in a path, and cannot look anything up by it. Listing the source of
`auto`, or `dynamics`, on the matrix itself would rerun every other method too.
"""

from gapless import methods
from gapless.base.digest import source_digest
from gapless.project import folders
from gapless.project.params import Params
from gapless.project.template import PACKAGE
from stages import run


def main(params: Params, subject: str) -> None:
    if subject == "source":
        digests = {"auto": source_digest(PACKAGE / "methods" / "tables")}
    else:
        digests = dict.fromkeys(methods.AUTOENCODERS, repr(params.dynamics))
    for method in methods.names():
        folders.write_text(folders.DIGESTS / subject / method, digests.get(method, "none") + "\n")


if __name__ == "__main__":
    run(main)
