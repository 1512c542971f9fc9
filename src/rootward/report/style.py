"""What the plots share: colours, fonts, labels and saving."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import IO, Any

from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import NDArray

from rootward.errors import InputError
from rootward.progress import printable
from rootward.storage.atomic import new_file

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#8a8f98"
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans", "Arial Unicode MS", "Microsoft YaHei")


class NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain `Figure` only once pyplot has been used."""
        render(self, image := BytesIO(), "png")
        return image.getvalue()


def plain_label(text: str, most: int = 32) -> str:
    """Shorten a name to `most` characters, and escape the $ that would start a formula."""
    text = printable(text)
    if len(text) > most:  # the end of a path or IRI says more than its start
        text = f"…{text[1 - most :]}" if "/" in text and " " not in text else f"{text[: most - 1]}…"
    return text.replace("$", r"\$")


@cache
def _fonts() -> list[str]:
    installed = font_manager.get_font_names()
    return ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed), "sans-serif"]


@contextmanager
def measuring_text() -> Iterator[None]:
    """Labels are measured in their final fonts. A missing glyph is reported when it is drawn."""
    with rc_context({"font.family": _fonts()}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield


def add_legend(axes: Any, handles: Sequence[Any], labels: Any, **options: Any) -> None:
    # Labels are passed by hand, as Matplotlib would drop one that starts with an underscore.
    legend = axes.legend(handles, ["label"] * len(handles), frameon=False, fontsize=9, **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def label_without_overlap(
    axes: Any, places: NDArray[Any], labels: Sequence[str], size: float
) -> None:
    """Label each point in turn, and leave out a label that would overlap an earlier one."""
    axes.figure.draw_without_rendering()
    taken: list[Any] = []
    frame = axes.get_window_extent().padded(10)
    backing = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
    for place, label in zip(places, labels, strict=True):
        for offset in ((4, 3), (-4, 3), (4, -9), (-4, -9)):
            text = axes.annotate(
                label,
                place,
                offset,
                textcoords="offset points",
                ha="left" if offset[0] > 0 else "right",
                fontsize=size,
                bbox=backing,
                in_layout=False,
            )
            box = text.get_window_extent().padded(1.5)
            if not box.count_overlaps(taken) and frame.x0 < box.x0 and box.x1 < frame.x1:
                taken.append(box)
                break
            text.remove()


def finish(figure: Figure) -> Figure:
    for axes in figure.axes:
        if axes.name != "polar":
            axes.spines[["top", "right"]].set_visible(False)
    for text in figure.findobj(Text):
        text.set_fontfamily(_fonts())
    return figure


def render(figure: Figure, target: Path | IO[bytes], format: str) -> None:
    # In an SVG, text is left to the viewer, which has fonts for more scripts.
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore" if format == "svg" else "once", "Glyph")
        figure.savefig(target, format=format, dpi=150)


def save_figure(figure: Figure, path: str | PathLike[str], overwrite: bool) -> None:
    if (format := Path(path).suffix.lower()[1:]) not in ("png", "svg", "pdf"):
        raise InputError(f"{path} must end in .png, .svg or .pdf.")
    with new_file(path, overwrite) as draft:
        render(figure, draft, format)
