"""What the properties draw from. The same examples come in every run."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from tests.report.test_text_stays_text import PIECES


def seeded(examples):
    """A test's folder serves all its examples, so each must write anew what it reads."""
    checks = [HealthCheck.function_scoped_fixture, HealthCheck.too_slow, HealthCheck.differing_executors]
    return settings(derandomize=True, deadline=None, database=None, max_examples=examples, suppress_health_check=checks)


_IN_DATA = [
    *",;%{}?",
    "%0A",
    "no",
    "null",
    "~",
    "007",
    "1.10",
    "1e+5",
    "12:30",
    "2024-01-05",
    "<<",
    " #4",
    ": ",
    "\ufeff",
]
_IN_A_PAGE = ["</script>", "<!--<script>", "</title>", "=1+1", "\n@a"]
texts = st.lists(st.sampled_from(PIECES + _IN_DATA + _IN_A_PAGE) | st.characters(codec="utf-8"), max_size=6).map(
    "".join
)
_scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
data = st.recursive(_scalars, lambda part: st.lists(part) | st.dictionaries(texts, part), max_leaves=6)
