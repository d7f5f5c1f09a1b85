"""What a report is made of: tables and plots, and their forms in files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from earthdog.results.charts import Chart, Line
from earthdog.results.groups import Group, interval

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
    is_main: bool = False
    """The one for a paper, which is otherwise the first."""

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
    chart: Chart


Exhibit = Table | Plot


def over_seeds(label: str, seeds: Sequence[tuple[Sequence[int], ArrayLike]]) -> Line:
    """The mean of some steps and values, in its interval, as far as the shortest of them goes."""
    steps = min((steps for steps, _ in seeds), key=max)
    mean, half = interval([np.interp(steps, own, np.asarray(values)) for own, values in seeds])
    return Line(label, steps, mean, (mean - half, mean + half))


def learning_line(group: Group, domain: str, score: str, label: str = "") -> Line | None:
    """If any of the group's curves has that score."""
    found = ((curve["steps"], curve["means"].get(domain, {})) for curve in group.curves)
    seeds = [(steps, means[score]) for steps, means in found if score in means]
    return over_seeds(label or group.label, seeds) if seeds else None
