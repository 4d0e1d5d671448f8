"""One table, written the same in Markdown, LaTeX and plain text."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from reports import escaping

_LONGEST_UNWRAPPED = 48


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False
    marks: str = ""  # a superscript


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    notes: Sequence[str] = ()
    text_columns: int = 1  # the rest hold numbers
    rules: Collection[int] = ()  # the rows that start a group

    def markdown(self) -> str:
        def cell(cell: Cell) -> str:
            text = escaping.markdown(cell.text)
            return (f"**{text}**" if cell.bold else text) + (f"<sup>{cell.marks}</sup>" if cell.marks else "")

        parts = [f"**{escaping.markdown(self.caption)}**", self._tabulated(cell, escaping.markdown, "pipe")]
        return "\n\n".join([*parts, escaping.markdown(" ".join(self.notes))]).strip() + "\n"

    def plain(self) -> str:
        body = self._tabulated(lambda cell: cell.text + (f" ^{cell.marks}" if cell.marks else ""), str, "simple")
        return f"{self.caption}\n\n{body}\n"

    def latex(self) -> str:
        """Needs booktabs. With graphicx too, a table wider than the text shrinks to fit."""

        def cell(cell: Cell) -> str:
            text = escaping.latex(cell.text)
            marks = rf"\textsuperscript{{{cell.marks}}}" if cell.marks else ""
            return (rf"\textbf{{{text}}}" if cell.bold else text) + marks

        lines = [" & ".join(map(escaping.latex, self.header)) + r" \\", r"\midrule"]
        for number, row in enumerate(self._cells()):
            if number > 0 and number in self.rules:
                lines.append(r"\midrule")
            lines.append(" & ".join(map(cell, row)) + r" \\")
        notes = rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {escaping.latex(' '.join(self.notes))}}}"
        return "\n".join(
            [
                r"\begin{table*}[htbp]",
                r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
                rf"\caption{{{escaping.latex(self.caption)}}}",
                rf"\label{{tab:{re.sub('[^A-Za-z0-9]+', '-', self.name)}}}",
                rf"\sbox0{{\begin{{tabular}}{{{''.join(map(self._latex_column, range(len(self.header))))}}}",
                r"\toprule",
                *lines,
                r"\bottomrule",
                r"\end{tabular}}",
                r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi",
                r"\usebox0",
                *([notes] if self.notes else []),
                "\\end{table*}\n",
            ]
        )

    def standalone_rows(self) -> list[list[Cell]]:
        """With a group's name in each of its rows, so that they can be sorted."""
        rows = self._cells()
        for number, row in enumerate(rows):
            if number and self.rules and number not in self.rules and not row[0].text:
                row[0] = rows[number - 1][0]
        return rows

    def _latex_column(self, column: int) -> str:
        if column >= self.text_columns:
            return "r"
        is_long = any(len(row[column].text) > _LONGEST_UNWRAPPED for row in self._cells())
        return r"p{0.4\linewidth}" if is_long else "l"

    def _cells(self) -> list[list[Cell]]:
        return [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows]

    def _tabulated(self, cell: Callable[[Cell], str], heading: Callable[[str], str], style: str) -> str:
        sides = ["left" if column < self.text_columns else "right" for column in range(len(self.header))]
        rows = [list(map(cell, row)) for row in self._cells()]
        headings = list(map(heading, self.header))
        return tabulate(rows, headings, style, disable_numparse=True, colalign=sides if rows else None)
