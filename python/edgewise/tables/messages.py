"""The importer's and DuckDB's errors, as one line that says what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from edgewise.errors import NotFoundError

_REMEDIES = {
    r"state machine reached an invalid state": "check its quotes, and that all lines end alike",
    r"unterminated quote": "if its quotes are only text, say --no-quotes",
    r"Original Line:; Expected": "that line holds only spaces, so remove it",
    r"column '(remote|local)' that --features names$": "--remote leaves features in a database",
    r"Invalid unicode": "give its --encoding",
    r"'-?\d+\.0' is not among the ids": "ids are compared as text, so save them without the .0",
    r"is repeated$": "--repeated-ids skip keeps the first row",
    r"is not among the ids of type '.*'$": "--unknown-nodes can skip such edges or add the nodes",
    r"which is not a number$": "correct it, or --keep or --ignore the column",
    r"within the range of b?float16$": "scale it, or choose another --feature-dtype",
    r"which is not a time$": "give its --date-format, or --keep the column as text",
    r"which is not (true or false|train, val, test or empty)$": "correct it, or --keep the column",
}


@contextmanager
def plain_errors() -> Iterator[None]:
    """Adds the option that would help, and keeps the cause alone of DuckDB's long reports."""
    try:
        yield
    except (ValueError, NotFoundError) as error:
        if type(error) not in (ValueError, NotFoundError):
            raise
        message = str(error)
        if message.startswith("cannot read"):
            if re.search(r"KeyboardInterrupt|INTERRUPT Error|Query interrupted", message):
                raise KeyboardInterrupt from None
            message = re.split(r"Possible (fixes|Solution)|\nLINE |\n\s*file = ", message)[0]
            lines = [
                line.strip()[: 100 if line.startswith("Original") else 200]
                for line in message.splitlines()
                if line.strip()
            ]
            message = "; ".join(lines[:2] + lines[2:][-2:])
            message = message.replace("Invalid Input Error: ", "")
        for pattern, remedy in _REMEDIES.items():
            message += f"; {remedy}" * bool(re.search(pattern, message))
        raise ValueError(message) from None
