"""Shows why the lasso drops terms and ridge does not, on two of the model's own terms."""

from itertools import combinations

import numpy as np
from scipy.optimize import brentq

from api_schemas.plots import Axis, Panel, Plot, PlotOptions, Series
from service.analysis.model_analysis import ModelAnalysis, not_applicable
from service.errors import Invalid
from service.wording import listed, quoted, shortened
from solvers import Fit, FitConfig, Floats, Rows, fit, rows_of

_CANDIDATES, _DISTINCT, _COLLINEAR = 8, 0.9, 0.9999
_ANGLES = np.linspace(0, 2 * np.pi, 181)
_CIRCLE = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
_DIAMOND = np.array([[1.0, 0, -1, 0, 1], [0, 1, 0, -1, 0]])


def contours(analysis: ModelAnalysis, options: PlotOptions) -> Plot:
    output = analysis.output(options.output)
    terms = _asked(analysis, options.features) if options.features else _strongest(analysis, output)
    names = [analysis.data.encoding.terms[term] for term in terms]
    rows = _pair(analysis, terms, output)
    free = fit(rows, FitConfig("ols"))
    if _correlation(free) > _COLLINEAR:
        raise not_applicable(
            f"{quoted(names[0])} and {quoted(names[1])} do not vary independently, so the loss "
            "has no closed contours. Choose two other `features`."
        )
    if not np.abs(_standardised(free)).max() > 1e-9:
        raise not_applicable("Neither term explains any of the target. Choose other `features`.")
    x, y = (Axis(label=f"standardised coefficient of {shortened(name, 20)}") for name in names)
    panels = [
        Panel(title=title, x=x, y=y, square=True, series=_touch(rows, free, order, options.budget))
        for title, order in (("The lasso's diamond", 1), ("The ridge's circle", 2))
    ]
    caption = (
        "Each ellipse joins pairs of coefficients with equal error. A penalty confines the pair "
        "to the shaded region, and the fit is where an ellipse first touches it. The diamond's "
        "corners lie on the axes, which is why the lasso can set a coefficient to exactly zero."
    )
    alone = "These two terms were fitted alone, so the coefficients are not the model's."
    notes = [alone, *analysis.output_notes(output), *analysis.sample.notes]
    return Plot(caption=caption, notes=notes, panels=panels)


def _touch(rows: Rows, free: Fit, order: int, budget: float | None) -> list[Series]:
    centre, gram = _standardised(free), free.summary.correlations
    assert gram is not None
    radius = (budget or 0.5) * np.linalg.norm(centre, order)
    unit = free.summary.deviations[-1] if order == 1 else free.summary.weight

    def penalised(log_alpha: float) -> Floats:
        method = "elastic-net" if order == 1 else "ridge"
        return _standardised(fit(rows, FitConfig(method, (unit * np.exp(log_alpha),))))  # type: ignore[arg-type]

    point = penalised(brentq(lambda at: np.linalg.norm(penalised(at), order) - radius, -40, 10))
    root = np.linalg.cholesky(gram).T
    ellipse = np.linalg.solve(root, _CIRCLE) * np.linalg.norm(root @ (point - centre))
    name, outline = ("lasso", _DIAMOND) if order == 1 else ("ridge", _CIRCLE)

    def series(name: str, xy: Floats, **style: str) -> Series:
        x, y = xy.reshape(2, -1).tolist()
        return Series.model_validate({"name": name, "x": x, "y": y, **style})

    return [
        series("allowed", radius * outline, kind="region"),
        series("equal error", centre[:, None] + ellipse),
        *(
            series("contour", centre[:, None] + scale * ellipse, role="context")
            for scale in (0.35, 0.7, 1.3)
        ),
        series("least squares", centre, kind="points", role="guide"),
        series(name, point, kind="points"),
    ]


def _asked(analysis: ModelAnalysis, asked: list[str]) -> list[int]:
    encoding = analysis.data.encoding
    names = asked[0].split(",") if len(asked) == 1 else asked
    if len(names) != 2 or names[0] == names[1]:
        detail = "Name two different terms, as in `features=a&features=b`."
        raise Invalid("invalid_request", detail)
    for name in names:
        if name not in encoding.terms:
            terms = encoding.terms_of(name) if name in encoding.features else []
            choices = [encoding.terms[term] for term in terms] or encoding.terms
            detail = f'"{name[:80]}" is not a term. Choose among {listed(choices)}.'
            raise Invalid("unknown_column", detail, name)
    return [encoding.terms.index(name) for name in names]


def _strongest(analysis: ModelAnalysis, output: int) -> list[int]:
    """Chooses the two strongest terms that are not near copies of each other."""
    related = np.abs(analysis.fitted.fit.summary.target_correlations[:, output])
    order = np.lexsort((-related, -np.abs(analysis.scaled_coefficients[output])))
    pairs = list(combinations(order[analysis.deviations[order] > 0][:_CANDIDATES].tolist(), 2))
    if not pairs:
        raise not_applicable("This plot needs two terms that vary, and the model has fewer.")
    for pair in pairs:
        if _correlation(fit(_pair(analysis, list(pair), output), FitConfig("ols"))) < _DISTINCT:
            return list(pair)
    return list(pairs[0])


def _pair(analysis: ModelAnalysis, terms: list[int], output: int) -> Rows:
    block = analysis.sample.rows.load()
    dense = block.dense.shape[1]
    columns = [
        block.dense[:, term]
        if block.sparse is None or term < dense
        else block.sparse[:, [term - dense]].toarray()[:, 0]
        for term in terms
    ]
    return rows_of(np.column_stack(columns), block.y[:, output], block.weight)


def _correlation(found: Fit) -> float:
    between = found.summary.correlations
    return 1.0 if found.rank != 2 or between is None else abs(float(between[0, 1]))


def _standardised(found: Fit) -> Floats:
    spreads = found.summary.deviations
    return found.coefficients[0] * spreads[:2] / spreads[2]
