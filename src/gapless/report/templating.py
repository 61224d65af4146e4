"""Fill a file of `templates/`. In an HTML one, every value is escaped."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape


def render_template(name: str, /, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("gapless.report"),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.get_template(name).render(**values)
