"""Whether the test rows and `label_map` fit the labels of the training rows."""

import json
from collections.abc import Iterable
from difflib import get_close_matches

from fitserve.models.core.errors import InvalidInputError, Notice, listed, suggestion
from fitserve.models.core.table import Table, batches
from fitserve.models.encoding.labels import count_labels, label_text
from fitserve.models.training.goal import Goal, check_sizes
from fitserve.models.training.planning import Plan


def check_labels(plan: Plan, table: Table, test: Table | None) -> list[Notice]:
    """Refuses test rows that mostly cannot be scored, and reports any that cannot."""
    goal = plan.goal
    if goal.options.label_map and not goal.continues:  # an inherited label need not recur
        _check_renames(goal, [table] if test is None else [table, test])
    if test is None:
        return []
    scored = sum(int(goal.has_target(batch).sum()) for batch in batches(test, goal.names))
    unknown: dict[str, int] = {}
    known = [label_text(label) for label in goal.classes or ()]
    if goal.classes is None:
        check_sizes(test.schema.select(goal.names, "target"))
    else:
        counts = count_labels(goal.targets[0], batches(test, goal.names), goal.options.label_map)
        unknown = {label_text(k): n for k, n in counts.items() if label_text(k) not in known}
    unknown_rows = sum(unknown.values())
    problem = (
        f"{unknown_rows:,} rows of the test dataset have labels that training does not have: "
        f"{listed(unknown)}. {_suggest_renames(unknown, known)}"
    )
    if unknown_rows > scored:
        raise InvalidInputError("unknown_labels", problem)
    if not scored:
        raise InvalidInputError(
            "no_target_values", f"The test dataset has no value in {listed(goal.names)}."
        )
    notices = []
    if unknown:
        notices.append(Notice(code="unknown_labels", message=f"{problem} They were not scored."))
    if blank := test.schema.row_count - scored - unknown_rows:
        message = f"{blank:,} rows of the test dataset have no target and were not scored."
        notices.append(Notice(code="test_rows_without_target", message=message))
    return notices


def _check_renames(goal: Goal, tables: list[Table]) -> None:
    rows = (batch for table in tables for batch in batches(table, goal.names))
    present = [label_text(label) for label in count_labels(goal.targets[0], rows, {})]
    if absent := [text for text in goal.options.label_map if text not in present]:
        raise InvalidInputError(
            "unknown_class",
            f"`label_map` renames {listed(absent)}, but no row has such a label. "
            f"{suggestion(absent[0], present)}",
        )


def _suggest_renames(unknown: Iterable[str], known: list[str]) -> str:
    by_folded = {text.casefold(): text for text in known}
    renames = {
        text: by_folded[close[0]]
        for text in list(unknown)[:20]
        if (close := get_close_matches(text.casefold(), by_folded, n=1))
    }
    if not renames:
        return f"Training has {listed(known)}; `label_map` can rename labels."
    return f'If they mean the same, add "label_map": {json.dumps(renames, ensure_ascii=False)}.'
