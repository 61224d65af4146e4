"""Write the Markdown report, the page, the figures and the learning curves."""

from gapless.pipeline.checks import check_params
from gapless.pipeline.common.params import Params
from gapless.pipeline.report import write_report
from stages import run


def main(params: Params) -> None:
    check_params(params)
    write_report(params)


if __name__ == "__main__":
    run(main)
