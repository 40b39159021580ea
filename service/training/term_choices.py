"""Translates a spec into the `Choices` from which an encoding is learnt."""

from api_schemas.options import Polynomial
from api_schemas.specs import AnySpec, Gam, Unpenalised
from service.tables.table import Table
from service.terms.choices import Choices, split_part
from service.training.config import has_intercept
from service.training.roles import reserved, roles


def choices_of(spec: AnySpec, table: Table) -> Choices:
    polynomial, splines = spec.polynomial or Polynomial(degree=1), spec.splines
    if isinstance(splines, dict):
        knots = {name: curve.knots for name, curve in splines.items()}
    else:
        knots = dict.fromkeys(splines if isinstance(splines, list) else ())
    named_parts = spec.date_parts if isinstance(spec.date_parts, dict) else {}
    parts = {name: list(each) for name, each in named_parts.items()}
    pairs = spec.interactions if isinstance(spec.interactions, list) else []
    for name in (name for pair in pairs for name in pair):
        # A part that is in a pair needs its own terms too.
        if name not in table.by_name and (found := split_part(name)):
            parts.setdefault(found[0], []).append(found[1])
    return Choices(
        features=spec.features,
        exclude=spec.exclude,
        reserved=reserved(spec),
        time=next((name for role, name in roles(spec) if role.endswith(".time")), None),
        categorical=spec.categorical,
        degree=polynomial.degree,
        interaction_only=polynomial.interaction_only,
        splines=knots,
        all_splines=splines is True and not isinstance(spec, Gam),
        date_parts=parts,
        recurring_parts=spec.date_parts is True,
        interactions=pairs,
        missing_indicators=bool(spec.missing_indicators),
        drop_references=isinstance(spec, Unpenalised),
        reference_levels=getattr(spec, "reference_levels", {}),
        intercept=has_intercept(spec),
        centre_powers=isinstance(spec, Unpenalised)
        and not spec.constrained
        and has_intercept(spec),
        weight=spec.weight,
    )
