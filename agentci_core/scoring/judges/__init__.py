"""Scores rubrics and judged checks with models. Read `judging` first, then `panel`."""
