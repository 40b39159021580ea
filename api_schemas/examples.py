"""A small made-up table, so that the examples of /docs run as they stand, one after another."""

MODEL_NAME = "example"
# A caller's own file is trained without the name, which the other examples rely on.
UNNAMED_SPEC = {"type": "lasso-cv", "target": "price"}
SPEC = UNNAMED_SPEC | {"name": MODEL_NAME}

_COLUMNS = ("area", "rooms", "age", "price")
_HOUSES = (
    (52, 2, 31, 148),
    (64, 2, 12, 201),
    (71, 3, 45, 186),
    (80, 3, 8, 255),
    (88, 3, 27, 249),
    (95, 4, 52, 251),
    (103, 4, 16, 316),
    (118, 4, 38, 327),
    (126, 5, 5, 397),
    (141, 5, 22, 419),
)
_LATER_HOUSES = ((58, 2, 20, 175), (110, 4, 9, 345))


def _csv(houses: tuple[tuple[int, ...], ...]) -> str:
    return "".join(",".join(map(str, line)) + "\n" for line in (_COLUMNS, *houses))


ROWS = [dict(zip(_COLUMNS, house, strict=True)) for house in _HOUSES]
CSV, LATER_CSV = _csv(_HOUSES), _csv(_LATER_HOUSES)
