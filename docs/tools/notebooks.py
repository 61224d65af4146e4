"""The tutorials as notebooks. `python -m docs.tools.notebooks NAME ...` runs them, and renews their pictures.

Blocks of `python`, `sh` and `yaml` become cells. One that begins with a file's name as a comment writes that file.
Blocks of `text` show output, which a notebook makes for itself. Those of `shell` are only shown.
"""

import base64
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from nbclient import NotebookClient
from nbformat import v4

TUTORIALS = Path(__file__).parents[1] / "tutorials"
BLOCK, PICTURE = re.compile(r"(?ms)^```(python|sh|yaml|text)\n(.*?)\n```$"), re.compile(r"!\[(.*?)\]\((.*?)\)")
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}


def notebook_of(page: Path) -> Any:
    text = page.read_text("utf-8")
    opening, *rest = BLOCK.split(text)
    cells = [_prose(opening, text)]
    for language, code, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        cells += [v4.new_code_cell(_code(language, code))] * (language != "text") + [_prose(after, text)]
    return v4.new_notebook(cells=[cell for cell in cells if cell.source], metadata=KERNEL)


def _code(language: str, code: str) -> str:
    if named := re.match(r"# (\w+\.\w+)\n", code):
        return f"%%writefile {named[1]}\n{code[named.end() :]}"
    if language == "sh":
        return "\n".join(("%" if line.startswith("cd ") else "!") + line for line in code.splitlines())
    return code


def _prose(prose: str, page: str) -> Any:
    """A notebook stands alone. So links to other pages become text, and pictures that no cell draws are attached."""
    attachments = {}

    def attached(match: re.Match[str]) -> str:
        file = TUTORIALS / match[2]
        if f'savefig("{file.name}"' in page:
            return ""
        attachments[file.name] = {"image/png": base64.b64encode(file.read_bytes()).decode()}
        return f"![{match[1]}](attachment:{file.name})"

    prose = re.sub(r"(?<!!)\[([^]]*)\]\((?!http)[^)]*\)", r"\1", PICTURE.sub(attached, prose))
    return v4.new_markdown_cell(prose.strip(), attachments=attachments)


def run(notebook: Any, folder: Path) -> str:
    """All that it prints. A command that fails stops it, as an exception does."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell in cells:
        cell.source = re.sub(r"(?m)^!.*", r"\g<0>\nassert not _exit_code", cell.source)
    NotebookClient(notebook, timeout=None, resources={"metadata": {"path": str(folder)}}).execute()
    return "".join(output.get("text", "") for cell in cells for output in cell.outputs)


def main(names: list[str]) -> None:
    for name in names:
        page = TUTORIALS / f"{name}.md"
        with tempfile.TemporaryDirectory() as folder:
            print(run(notebook_of(page), Path(folder)))
            for picture in re.findall(r"\(pictures/(.*?)\)", page.read_text("utf-8")):
                newest = max(Path(folder).rglob(picture), key=lambda file: file.stat().st_mtime)
                shutil.copyfile(newest, TUTORIALS / "pictures" / picture)


if __name__ == "__main__":
    main(sys.argv[1:])
