"""The result of `report`: a page that shows itself in a notebook."""

import html
from dataclasses import dataclass
from pathlib import Path

from ._inputs import FilePath


@dataclass(frozen=True, repr=False)
class Report:
    """The page that `pairnet report` writes."""

    html: str

    def save(self, path: FilePath) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return "<pairnet.Report: save() it, or show it in a notebook>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        style = "width: 100%; height: 900px; border: 0"
        page = html.escape(self.html)
        return f'<iframe sandbox title="pairnet report" style="{style}" srcdoc="{page}"></iframe>'
