from tests.e2e.faults.table import PAGE, page


def test_the_published_table_is_current():
    assert PAGE.read_text() == page(), "Run `python -m tests.e2e.faults.table`."
