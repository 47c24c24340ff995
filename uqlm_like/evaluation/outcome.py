"""`Evaluation`: the figures of a comparison, as text and as a report."""

from collections.abc import Mapping

from uqlm_like.evaluation import report, tables
from uqlm_like.evaluation.figures import Figures
from uqlm_like.storage import PathLike, replacing


class Evaluation(Figures):
    """What `evaluate` found. Every figure is over the same rows: those that all methods scored."""

    def to_html(self, path: PathLike | None = None, facts: Mapping[str, str] | None = None) -> str:
        """One page that loads nothing from elsewhere; also written to `path`, if that is given.

        `facts`, such as {"Graded by": "alias match"}, are listed with the results.
        """
        page = report.render(self, facts or {})
        if path is not None:
            with replacing(path) as unfinished:
                unfinished.write_text(page, encoding="utf-8")
        return page

    def to_markdown(self) -> str:
        return tables.as_markdown(self)

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def __repr__(self) -> str:
        return tables.as_text(self)
