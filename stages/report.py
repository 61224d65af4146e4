"""Write the Markdown report, the page, the figures and the learning curves."""

from gapless.project.checks import check_params
from gapless.project.params import Params
from gapless.project.publish import write_report
from stages import run


def main(params: Params) -> None:
    check_params(params)
    write_report(params)


if __name__ == "__main__":
    run(main)
