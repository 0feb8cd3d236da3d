"""The result of `explain`: a table that shows itself in a terminal and in a notebook."""

import html
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

_SHOWN_ROWS = 30

CONTRIBUTIONS = pa.schema(
    {"row": pa.int64(), "fields": pa.string(), "contribution": pa.float32(), "reason": pa.string()}
)
VALUE_EFFECTS = pa.schema(
    {
        "kind": pa.string(),
        "name": pa.string(),
        "effect": pa.float64(),
        "rows": pa.int64(),
        "share": pa.float64(),
    }
)


@dataclass(frozen=True, repr=False)
class Explanation:
    """An Arrow table, which `to_pandas()`, `polars.DataFrame(...)` and the like take."""

    table: pa.Table
    #: The heat map as SVG, if this ranks fields and pairs.
    heat_map: str | None = None
    #: The five best pairs, for `LogisticClassifier(crosses=...)`.
    best_pairs: list[tuple[str, ...]] = field(default_factory=list)

    def to_pandas(self) -> Any:
        return self.table.to_pandas()

    def __len__(self) -> int:
        return len(self.table)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)

    def _lines(self) -> list[list[str]]:
        def text(cell: object) -> str:
            if isinstance(cell, float):
                return f"{cell:.5f}"
            return "(rest)" if cell is None else repr(str(cell))[1:-1]

        rows = self.table.slice(0, _SHOWN_ROWS).to_pylist()
        lines = [self.table.column_names, *([text(cell) for cell in row.values()] for row in rows)]
        return lines + [["…"] * self.table.num_columns] * (len(self) > _SHOWN_ROWS)

    def __repr__(self) -> str:
        lines = self._lines()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(it)}</{tag}>" for it in cells) + "</tr>"

        header, *lines = self._lines()
        body = "".join(row("td", line) for line in lines)
        return f"{self.heat_map or ''}<table>{row('th', header)}{body}</table>"
