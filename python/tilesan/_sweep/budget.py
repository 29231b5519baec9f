"""Apart, so that the command line can name it without importing the search."""

BUDGET_SECONDS = 60.0
