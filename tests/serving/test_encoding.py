import pickle
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import PolynomialFeatures

from service.errors import Invalid, TooLarge
from service.limits import Limits
from service.tables.reading.read import table_from_rows
from service.tables.table import Part, Table
from service.terms.choices import Choices
from service.terms.design import design_rows
from service.terms.learning import learn_encoding
from service.terms.survey import TrainingRows
from service.terms.target import learn_target


def table_of(**columns):
    return table_from_rows(pl.DataFrame(columns, nan_to_null=True).to_dicts(), Limits())


def learn(table, mask=None, **choices):
    mask = np.ones(table.rows, bool) if mask is None else np.array(mask, bool)
    return learn_encoding(table, Choices(**choices), mask, Limits())


def encoded(encoding, table):
    dense, sparse = encoding.expand(encoding.read(table.parts[0]))
    return dense if sparse is None else np.hstack([dense, sparse.toarray()])


def test_levels_come_from_training_rows_alone():
    table = table_of(c=["b", "a", None, "a", "b", "held out"])
    encoding, _ = learn(table, [1, 1, 1, 1, 1, 0])
    assert encoding.terms == ["c=a", "c=b", "c=(missing)"]
    assert encoded(encoding, table)[[0, 2, 5]].tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0]]


def test_with_no_intercept_the_first_category_keeps_every_level():
    table = table_of(c=list("abab"), d=list("xxzz"))
    assert learn(table, drop_references=True)[0].references == {"c": "a", "d": "x"}
    assert learn(table, drop_references=True, intercept=False)[0].terms == ["c=a", "c=b", "d=z"]


def test_identifiers_and_free_text_are_left_out_unless_named():
    count = list(range(60))
    table = table_of(
        id=count,
        year=[1950 + i for i in count],
        store_id=[i % 7 for i in count],
        code=[f"K{i}" for i in count],
        note=[f"seen on visit {i}" if i % 2 else None for i in count],
    )
    encoding, notices = learn(table)
    assert encoding.features == ["year", "store_id"]
    assert {notice.column: notice.code for notice in notices} == {
        "id": "identifier_column",
        "code": "identifier_column",
        "note": "text_column",
    }
    assert learn(table, features=["code", "id"])[0].features == ["id", "code"]


def test_thirty_thousand_levels_that_repeat_stay_sparse():
    codes = np.random.default_rng(0).integers(0, 30_000, 75_000)
    table = table_of(shop=[f"s{code}" for code in codes])
    encoding, _ = learn(table)
    dense, sparse = encoding.expand(encoding.read(table.parts[0]))
    assert dense.shape[1] == 0
    assert sparse.shape[1] == len(set(codes))
    assert [encoding.terms[term] for term in sparse.indices] == [f"shop=s{code}" for code in codes]


@pytest.mark.parametrize("interaction_only", [False, True])
def test_products_are_those_of_the_columns_imputed_from_a_fold(interaction_only):
    rng = np.random.default_rng(0)
    x = np.where(rng.random((30, 3)) < 0.2, np.nan, rng.normal(size=(30, 3)))
    table, fold = table_of(a=x[:, 0], b=x[:, 1], c=x[:, 2]), np.arange(30) < 20
    encoding, _ = learn(table, degree=3, interaction_only=interaction_only)
    powers = PolynomialFeatures(3, interaction_only=interaction_only, include_bias=False)
    expected = powers.fit_transform(SimpleImputer().fit(x[fold]).transform(x))
    actual = encoded(encoding.with_fills_from(TrainingRows(table, fold)), table)
    np.testing.assert_allclose(actual, expected, rtol=1e-12)
    names = powers.get_feature_names_out(list("abc"))
    assert encoding.terms == [name.replace(" ", "*") for name in names]


@pytest.mark.parametrize("vectors", [1, 40])
def test_raw_units_describe_the_same_polynomial(vectors):
    table = table_of(year=[1990.0, 2001, 2017, 2020], x=[3.0, 9, 4, 7])
    encoding, _ = learn(table, degree=3, centre_powers=True)
    fitted = np.random.default_rng(0).integers(-9, 9, (10, vectors)).astype(float)
    exact = np.frompyfunc(Fraction, 1, 1)
    raw = exact(encoding.raw_units(fitted))
    assert encoding.centred
    left = raw[0] + exact(encoded(encoding.uncentred(), table)) @ raw[1:]
    assert (left == exact(fitted[0]) + exact(encoded(encoding, table)) @ exact(fitted[1:])).all()


def test_an_expansion_past_the_limit_or_past_float64_is_refused():
    with pytest.raises(TooLarge, match="RIATA_MAX_POLYNOMIAL_TERMS"):
        learn(table_of(**{f"x{i}": [1.5, 2.5] for i in range(500)}), degree=20)
    with pytest.raises(Invalid, match='"big" overflow'):
        learn(table_of(small=[1.5, 2.5], big=[1e200, 2e200]), degree=2)


def test_a_column_named_like_a_term_keeps_its_own_name():
    encoding, _ = learn(table_of(**{"x": [1.5, 2, 3], "x^2": [5.5, 1, 2]}), degree=2)
    assert encoding.terms[:3] == ["x", "x^2", "x^2'"]


def test_rows_are_the_same_however_the_table_is_cut_and_after_pickling(houses):
    whole = table_from_rows(
        houses.astype(object).where(houses.notna(), None).to_dict("records"), Limits()
    )
    frame, mask = whole.parts[0].load(), np.arange(whole.rows) % 5 > 0
    cut = Table(whole.columns, tuple(Part(p.height, p) for p in frame.iter_slices(17)))
    blocks = []
    for table in (whole, cut):
        encoding, _ = learn(table, mask, reserved=["price"], categorical=["zone"], degree=2)
        target = learn_target(table, ["price"], mask, transform="log")
        blocks.append(pickle.loads(pickle.dumps(design_rows(table, encoding, target, mask))).load())
    np.testing.assert_allclose(blocks[0].dense, blocks[1].dense, rtol=1e-14)
    assert (blocks[0].sparse != blocks[1].sparse).nnz == 0
    np.testing.assert_allclose(blocks[1].y[:, 0], np.log(houses.price[mask]))


def test_a_target_outside_its_transform_names_the_row():
    with pytest.raises(Invalid, match="holds 0 in row 3"):
        learn_target(table_of(y=[2.0, 1, 0]), ["y"], np.ones(3, bool), transform="log")
