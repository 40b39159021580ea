"""A model as one SELECT. A cell that cannot be read is NULL, and so is all that rests on it."""

from api_schemas.exports import ExportQuery
from service.model.exports.formula import Classifier, Formula, Link, Logits
from service.model.exports.sql_cells import Cells
from service.model.exports.sql_piecewise import piecewise_parts
from service.model.exports.sql_syntax import case, double, identifier, let, literal, total
from service.terms.categorical import label

# PostgreSQL fails the whole query if one row's EXP leaves the range of a double.
_EXP = "CASE WHEN {0} < -708 THEN 0 WHEN {0} > 709.78 THEN 1.7976931348623157e308 ELSE EXP({0}) END"
_INVERSES: dict[Link, str] = {"log": _EXP, "log1p": f"{_EXP} - 1"}
# A limit keeps the planner from copying a subquery's expressions to each place that uses them.
_ONCE = "\nLIMIT 9223372036854775807 OFFSET 0"


def as_sql(formula: Formula, query: ExportQuery) -> bytes:
    cells = Cells(query)
    numbers = [cells.number(number) for number in formula.numbers]
    scores = [_score(formula, cells, numbers, output) for output in range(len(formula.outputs))]
    table = ".".join(map(identifier, filter(None, [query.table_schema, query.table])))
    if formula.classifier:
        named = {f"riata_score_{place}": score for place, score in enumerate(scores, 1)}
        results = _classes(formula.classifier, [f"t.{name}" for name in named])
        return f"{_select(results, f'({_select(named, table)}{_ONCE})')};\n".encode()
    names = [f"prediction_{name}" for name in formula.outputs] if scores[1:] else ["prediction"]
    if formula.link:
        scores = [let(_INVERSES[formula.link].format("c.s"), {"s": score}) for score in scores]
    return f"{_select(dict(zip(names, scores, strict=True)), table)};\n".encode()


def _select(results: dict[str, str], source: str) -> str:
    selected = "".join(f"  {value} AS {identifier(name)},\n" for name, value in results.items())
    return f"SELECT\n{selected}  t.*\nFROM {source} AS t"


def _score(formula: Formula, cells: Cells, numbers: list[str], output: int) -> str:
    parts = [double(literal(float(formula.base[output])))]
    weights = formula.weights[:, output].tolist()
    for term, centre, weight in zip(formula.terms, formula.centres.tolist(), weights, strict=True):
        if weight:
            product = " * ".join(numbers[factor] for factor in term)
            parts.append(f"{literal(weight)} * ({product} - {literal(centre)})")
    parts += [
        cells.effect(each, output) for each in formula.lookups if each.effects[:, output].any()
    ]
    parts += piecewise_parts(formula, cells, output)
    if formula.offset:
        parts.append(cells.number(formula.offset))
    if formula.exposure:
        logarithm = case(("c.e > 0", "LN(c.e)"), ("c.e = 0", "-1e300"))
        parts.append(let(logarithm, {"e": cells.number(formula.exposure)}))
    return total(parts)


def _classes(classifier: Classifier, scores: list[str]) -> dict[str, str]:
    """The label, and then each class's probability."""
    by_class = [f"(-{scores[0]})", scores[0]] if len(scores) == 1 else scores
    pairs = zip(classifier.classes, _logits(classifier.label, by_class), strict=True)
    rows = ", ".join(f"({literal(name)}, {logit}, {i})" for i, (name, logit) in enumerate(pairs))
    chosen = (
        f"(SELECT c.column1 FROM (VALUES {rows}) AS c ORDER BY c.column2 DESC, c.column3 LIMIT 1)"
    )
    results = {"prediction": chosen}
    logits = _logits(classifier.probability, by_class)
    for name, logit in zip(classifier.classes, logits, strict=True):
        gaps = ", ".join(f"({other} - {logit})" for other in logits)
        odds = case(
            ("c.column1 > 700", "1e304"), ("c.column1 > -700", "EXP(c.column1)"), otherwise="0"
        )
        results[f"probability_{label(name)}"] = (
            f"(SELECT 1 / SUM({odds}) FROM (VALUES {gaps}) AS c)"
        )
    known = f"{total(scores)} IS NOT NULL"
    return {name: case((known, value)) for name, value in results.items()}


def _logits(logits: Logits, scores: list[str]) -> list[str]:
    pairs = zip(scores, logits.shifts.tolist(), strict=True)
    return [f"({literal(logits.slope)} * {score} + {literal(shift)})" for score, shift in pairs]
