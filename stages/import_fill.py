"""Check a fill that was made elsewhere, and place it with the others."""

from gapless.project.external import import_fill
from gapless.project.params import Params
from stages import run


def main(params: Params, name: str) -> None:
    import_fill(name, params.external[name])


if __name__ == "__main__":
    run(main)
