import pytest

from tests.service.datasets.files import read

# Rows, columns, and how many of the columns are numbers.
SHAPES = {
    "letter.csv": (20_000, 17, 16),
    "shuttle.csv": (58_000, 10, 9),
    "satellite.csv": (6435, 37, 36),
    "bank-full.csv": (45_211, 17, 7),
    "housing.csv": (20_640, 10, 9),
    "winequality-red.csv": (1599, 12, 12),
    "winequality-white.csv": (4898, 12, 12),
    "abalone.data": (4177, 9, 8),
    "Concrete_Data.xls": (1030, 9, 9),
    "ENB2012_data.xlsx": (768, 10, 10),
    "adult.data": (32_561, 15, 6),
    "adult.test": (16_281, 15, 6),
    "titanic.csv": (891, 12, 7),
    "Telco-Customer-Churn.csv": (7043, 21, 4),
    "penguins.csv": (344, 8, 5),
    "penguins_raw.csv": (344, 17, 7),
    "pendigits.tra": (7494, 17, 17),
    "pendigits.tes": (3498, 17, 17),
    "magic04.data": (19_020, 11, 10),
    "spambase.data": (4601, 58, 58),
    "hour.csv": (17_379, 17, 16),
    "fashion-mnist-test.csv.gz": (10_000, 785, 785),
}
GAPS = {
    "housing.csv": {"total_bedrooms": 207},
    "titanic.csv": {"Age": 177, "Cabin": 687, "Embarked": 2},
    "Telco-Customer-Churn.csv": {"TotalCharges": 11},
    "penguins.csv": {"sex": 11, "body_mass_g": 2},
    "penguins_raw.csv": {"Sex": 11},
    "adult.data": {"column_2": 1836, "column_7": 1843, "column_14": 583},
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_real_table_needs_no_override(data_folder, name):
    found = read((data_folder / name).read_bytes())
    shape = found.table.schema.row_count, len(found.columns), found.types.count("number")
    assert shape == SHAPES[name]
    for column, missing in GAPS.get(name, {}).items():
        assert found.columns[column].missing == missing
