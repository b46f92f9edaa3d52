"""Runs the checks as two Great Expectations suites, and writes a page for each."""

from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from sarship.quality.check import Check
from sarship.quality.data_docs import write_data_docs


def run_suites(
    checks: list[Check],
    tables: dict[str, pd.DataFrame],
    promised: dict[str, pd.Series],
    docs: Path,
    made: str,
) -> tuple[dict[str, list[int]], list[str]]:
    """The rows that fail each check, by its reason, and the promised columns that are blank.

    Row checks pass on an empty table and skip nulls, so both have expectations of their own.
    """
    has_rows = gx.expectations.ExpectTableRowCountToBeBetween(
        min_value=1, description="At least one chip is readable."
    )
    filled = [
        gx.expectations.ExpectColumnProportionOfNonNullValuesToBeBetween(
            column=name, min_value=0, strict_min=True, description="The column is not all blank."
        )
        for name in promised
    ]
    context = _context()
    suites = {
        "chips": _run(
            context,
            "chips",
            tables["chips"].assign(**promised),
            [has_rows, *filled, *(_expectation(c) for c in checks if c.table == "chips")],
        ),
        "ais": _run(
            context, "ais", tables["ais"], [_expectation(c) for c in checks if c.table == "ais"]
        ),
    }
    write_data_docs(suites, tables, promised, docs, made)
    failed_rows, blank = {}, []
    for result in [*suites["chips"], *suites["ais"]]:
        config = result.expectation_config
        if reason := config.meta.get("reason"):
            failed_rows[reason] = result.result["unexpected_index_list"]
        elif not result.success and "column" in config.kwargs:
            blank.append(config.kwargs["column"])
    return failed_rows, blank


def _expectation(check: Check) -> Any:
    return getattr(gx.expectations, check.expectation)(
        **check.arguments,
        description=check.description,
        meta={"reason": check.reason},
        catch_exceptions=False,
    )


def _run(context: Any, name: str, table: pd.DataFrame, expectations: list[Any]) -> list[Any]:
    asset = context.data_sources.add_pandas(name).add_dataframe_asset(name)
    definition = gx.ValidationDefinition(
        name=name,
        data=asset.add_batch_definition_whole_dataframe("all"),
        suite=context.suites.add(gx.ExpectationSuite(name, expectations=expectations)),
    )
    # It hashes the table it is given, so give it only the columns under test.
    columns = sorted({e.column for e in expectations if hasattr(e, "column")})
    result = context.validation_definitions.add(definition).run(
        batch_parameters={"dataframe": table[columns]}, result_format="COMPLETE"
    )
    return list(result.results)


def _context() -> Any:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    return gx.get_context(project_config=config, mode="ephemeral")
