"""A result's page of charts, in a file or a notebook."""

import html
from dataclasses import dataclass, field
from pathlib import Path

from priorstream._errors import FailedPreconditionError
from priorstream._local import Argument


@dataclass(frozen=True, eq=False)
class Reported:
    _page: str | None = field(default=None, repr=False, compare=False, kw_only=True)

    def save_report(self, path: Argument) -> None:
        """Writes one HTML file, which has no scripts and loads nothing."""
        if self._page is None:
            raise FailedPreconditionError("there is no report; run it again with report=True")
        Path(path).expanduser().write_text(self._page, encoding="utf-8")

    def _repr_html_(self) -> str | None:
        """In a frame that may run nothing, so that the notebook's styles and its own stay apart.

        With an origin of its own, it would be drawn late, and be blank in a screenshot.
        """
        if self._page is None:
            return None
        return (
            '<div style="height: 760px; width: 100%; resize: vertical; overflow: hidden">'
            '<iframe sandbox="allow-same-origin" title="priorstream report" '
            'style="width: 100%; height: 100%; border: 0" '
            f'srcdoc="{html.escape(self._page)}"></iframe></div>'
        )
