"""Sphinx's settings. `make docs` builds the site."""

from html import escape
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx

import gapless
from docs.tools.notebooks import TUTORIALS, notebook_of

project, release = "gapless", gapless.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
exclude_patterns = ["results/tables/*-table.md", "results/tables/report.md"]
default_role = "literal"
smartquotes = False  # They would turn the two hyphens of an option into a dash.

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_typehints = "none"
numpydoc_show_class_members = False

html_theme = "furo"
html_title = f"gapless {release}"
html_static_path, html_css_files = ["tools/style.css"], ["style.css"]
html_show_copyright = html_copy_source = False
html_math_renderer = "mathml"  # Browsers draw it themselves, so the site loads nothing from elsewhere.


def _equation(translator: Any, node: nodes.Element) -> None:
    block = isinstance(node, nodes.math_block)
    mathml = convert(node.astext().strip(), display="block" if block else "inline")
    translator.body.append(f'<div class="equation">{mathml}</div>' if block else mathml)
    raise nodes.SkipNode


def _offer_notebook(app: Sphinx, name: str, template: str, context: dict[str, Any], tree: Any) -> None:
    if Path(name).parent.name == TUTORIALS.name:
        file = Path(app.outdir, f"{name}.ipynb")
        file.parent.mkdir(exist_ok=True)
        nbformat.write(notebook_of(TUTORIALS / f"{file.stem}.md"), file)
        link = f'<p><a href="{escape(file.name)}" download>Download this tutorial as a notebook</a></p>'
        context["body"] = context["body"].replace("</h1>", f"</h1>{link}", 1)


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (_equation, None), (_equation, None))
    app.connect("html-page-context", _offer_notebook)
