"""The doctor on seeded runs whose faults were planted. `patients` defines broken and healthy."""

import pytest

from tests.teaching.doctor.patients import FAULTS, fresh_tables, rates, tuning_tables, visits


def assert_good(table, named=0.9, alarms=0.05):
    found = rates(table)
    wrong = table.query("planted != named")[["patient", "named"]].to_string()
    assert set(table["planted"]) == {*FAULTS, "nothing"}
    assert found["named"] >= named, wrong
    assert found["alarms"] <= alarms, wrong
    assert found["helped"] >= 0.9
    treated = table.dropna(subset="fixed").groupby("planted")[["left alone", "fixed"]].median()
    assert (treated["fixed"] < treated["left alone"] - 0.1).all(), treated


def test_a_sample_of_planted_faults():
    """Of some twenty broken runs and ten healthy ones, a stray one or two prove nothing."""
    tables = tuning_tables()
    sample = {name: tables[name] for name in ("circle", "penguins", "friedman")}
    assert_good(visits(sample, [0]), named=0.85, alarms=0.1)


@pytest.mark.full
def test_the_tables_that_it_was_tuned_on_with_fresh_seeds():
    assert_good(visits(tuning_tables(), range(100, 102)))


@pytest.mark.full
def test_tables_that_it_was_not_tuned_on(shared):
    assert_good(visits(fresh_tables(shared), range(100, 102)))
