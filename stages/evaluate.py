"""Score everything. The three headline files get plain numbers; intervals go on to the report."""

import json

from gapless.project import folders
from gapless.project.params import Params
from gapless.project.results import all_boards
from gapless.scores.boards import HEADLINES, write_boards
from stages import run


def main(params: Params) -> None:
    boards = all_boards(params)
    write_boards(boards, folders.SCORES)
    for measure in HEADLINES:
        values = {board.dataset: board.values for board in boards if board.measure == measure}
        folders.made(folders.METRICS / f"{measure}.json").write_text(
            json.dumps(values, indent=2, sort_keys=True) + "\n"
        )


if __name__ == "__main__":
    run(main)
