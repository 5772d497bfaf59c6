"""What the functions of the interface return."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from crohnlab.files.plain import to_plain
from crohnlab.reporting.document import Block


class Result(dict[str, Any]):
    """A dictionary of what the verb's `--json` prints. Printing it gives the verb's tables.

    Attributes:
        blocks: The sentences and tables that the verb prints.
        written: The main files that were written.
        status: The verb's exit status, which is 0 if all the work was done.
        then: Work that goes on once the result has been shown, such as serving the reading app.
    """

    def __init__(
        self,
        content: object,
        blocks: Sequence[Block] = (),
        written: Sequence[Path] = (),
        status: int = 0,
        then: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(to_plain(content))
        self.blocks, self.written, self.status, self.then = blocks, written, status, then

    def __str__(self) -> str:
        from crohnlab.reporting.text import as_text  # pandas is slow to import

        paths = "\n".join(f"Wrote {path}" for path in self.written)
        return "\n\n".join(filter(None, [as_text(self.blocks), paths]))
