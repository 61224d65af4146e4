"""Check a fill that was made elsewhere, and place it with the others."""

from gapless.pipeline.common.params import Params
from gapless.pipeline.external import import_fill
from stages import run


def main(params: Params, name: str) -> None:
    import_fill(name, params.external[name])


if __name__ == "__main__":
    run(main)
