"""What a report is made of: tables and plots, and their forms in files."""

import functools
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from PIL import Image

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DPI = 110

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After the \\ that ends a row, these two would be read as its arguments.
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "³": r"$^3$",
        "\n": " ",
    }
)


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    rows: Sequence[Mapping[str, str]]
    """With the same keys, which are the header. The first column names the row."""

    @property
    def lines(self) -> list[list[str]]:
        """The header, and then each row."""
        return [list(self.rows[0]), *(list(row.values()) for row in self.rows)]

    def markdown(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", text).replace("\n", " ")

        head, *body = (f"| {' | '.join(map(escaped, line))} |" for line in self.lines)
        rule = "|---|" + "--:|" * (len(self.rows[0]) - 1)
        return "\n".join([f"### {self.title}", "", self.caption, "", head, rule, *body, ""])

    def latex(self) -> str:
        """It needs no package."""
        head, *body = (
            " & ".join(c.translate(_LATEX) for c in line) + r" \\" for line in self.lines
        )
        return "\n".join(
            [
                r"\begin{table*}",
                r"\centering\footnotesize",
                rf"\caption{{{self.caption.translate(_LATEX)}}}",
                rf"\begin{{tabular}}{{l{'r' * (len(self.rows[0]) - 1)}}}",
                *(r"\hline", head, r"\hline", *body, r"\hline"),
                r"\end{tabular}",
                r"\end{table*}",
                "",
            ]
        )


@dataclass(frozen=True)
class Plot:
    name: str
    """Of its file."""
    title: str
    caption: str
    figure: "Figure"

    @functools.cached_property
    def png(self) -> bytes:
        """In 256 colours, which makes it about a third of the size."""
        full, small = io.BytesIO(), io.BytesIO()
        self.figure.savefig(full, format="png", dpi=DPI)
        image = Image.open(full).convert("RGB")
        image.quantize(method=Image.Quantize.MAXCOVERAGE).save(small, "png", optimize=True)
        return small.getvalue()


Exhibit = Table | Plot
