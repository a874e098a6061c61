"""What a column's name says about its role."""

import re

# Neptune's `dist:int`, and neo4j-admin's and NebulaGraph's `movieId:ID(Movie)` and `:VID(string)`.
_TYPED_HEADER = re.compile(r"(?P<name>.*):(?P<type>[A-Za-z_]+)(\[\]|\(.*\))?")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")

ROLE_OF_HEADER = {"IGNORE": "ignore", "RANK": "keep"}  # after the colon

ID = ("id", "vid", "node_id", "nodeid")
SOURCE = re.compile(r"(src|source|from)(_?(node)?_?(v?id)?)|start_id")
DESTINATION = re.compile(r"(dst|dest|destination|target|to)(_?(node)?_?(v?id)?)|end_id")
END_PAIRS = (
    ("src", "dst"),
    ("source", "target"),
    ("from", "to"),
    ("head", "tail"),
    ("subject", "object"),
)
# Of ends that count only near the start of a table. `{}` is the same in both.
_LIKELY_ENDS = (
    *((f"{src}_{{}}", f"{dst}_{{}}") for src, dst in (*END_PAIRS, ("origin", "dest"))),
    *(("sender{}", dst) for dst in ("receiver{}", "recipient{}")),
    ("origin{}", "destination{}"),
    ("node{}1", "node{}2"),
)
OF_AN_EDGE = ("weight", "time", "amount", "rating", "relation", "predicate", "type", "edge_type")
LABELS = ("label", "y", "target", "category")
# After the label's own name, as in `label_encoded` or the one-hot `label_3`.
RECODED = r"_(encoded|enc|codes?|num|number|numeric|int|index|onehot|one_hot|\d+)"
MASKS = {
    "train_mask": re.compile(r"(is_)?train(ing)?(_?mask)?"),
    "val_mask": re.compile(r"(is_)?(val|valid|validation|dev)(_?mask)?"),
    "test_mask": re.compile(r"(is_)?test(ing)?(_?mask)?"),
}
ROW_NUMBER = re.compile(
    r"|unnamed_\d+|index|idx|(index_)?level_\d+|row(_?(id|no|nr|num|number|index))?"
)
IDENTIFIER = re.compile(
    r"(.*_)?(id|vid|uid|uuid|guid|idx)(_?\d+)?|id_.*"
    r"|(user|node|edge|item|movie|paper|product|customer|account|order|page)id"
)
USERS = re.compile(r"(user|customer)_?(id)?")
WARES = re.compile(r"(item|movie|product|book|song|track|business)_?(id)?")
DATE = re.compile(r"(.*_)?date(_?time)?|date_.*")
EPOCH_TIME = re.compile(r"(.*_)?(timestamp|unix_?time|ts)|(created|updated)_at")


def key_of(name: str) -> str:
    """The name as lower-case words joined by underscores, without a typed header's type."""
    if typed := _TYPED_HEADER.fullmatch(name):
        is_role = typed["type"].isupper() and typed["type"].endswith("ID")
        name = typed["type"] if is_role or not typed["name"] else typed["name"]
    return "_".join(word for word in _WORD_BREAK.split(name) if word).casefold()


def place_of(name: str, columns: list[str]) -> int | None:
    """The column that a user's name stands for: exactly, in another case, or by its words."""
    spellings = [
        (name, columns),
        (name.casefold(), [column.casefold() for column in columns]),
        (key_of(name) or name, [key_of(column) for column in columns]),
    ]
    return next((known.index(own) for own, known in spellings if own in known), None)


def ends_among(keys: list[str]) -> tuple[int, int] | None:
    """The places of a pair such as `from_account` and `to_account`, if one of them is first or
    second. Further on, the pair may only describe the edge."""
    for src, dst in _LIKELY_ENDS:
        for place, key in enumerate(keys):
            found = re.fullmatch(src.format("(.*)"), key)
            other = dst.format(found[1]) if found else None
            if other in keys and min(place, second := keys.index(other)) < 2:
                return place, second
    return None


def is_known(name: str) -> bool:
    """Whether it is a name that some role is found by, and so surely a header's."""
    key = key_of(name)
    patterns = (SOURCE, DESTINATION, IDENTIFIER)
    return key in (*ID, *LABELS, "split") or any(p.fullmatch(key) for p in patterns)
