"""Options that several commands share."""

from collections.abc import Callable
from functools import partial
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from scarf_core.certification.limits import LIMITS
from scarf_core.families import DEFAULT_FAMILY, FAMILIES, IMPORTED

Command = TypeVar("Command", bound=Callable[..., None])
DEFAULT_STORE = Path("models")

StoreOption = Annotated[
    Path,
    typer.Option(
        "--store", envvar="SCARF_STORE", metavar="FOLDER", help="The folder of model versions."
    ),
]
VersionOption = Annotated[str | None, typer.Option(help="The version to use, if not the champion.")]
PromoteOption = Annotated[
    bool, typer.Option("--promote", help="Make it the champion, or fail on an objection.")
]
WhyOption = Annotated[str | None, typer.Option("--reason", help="Why, for the audit log.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]
Data = Annotated[Path, typer.Argument(help="A CSV, TSV, gzip, Parquet, Excel, SAS or Stata file.")]
ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE.toml", help="A file of settings. Flags override it."),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler, such as tcp://HOST:8786."),
]


def _flag(panel: str, kind: Any, metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    option = typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, **more)
    return Annotated[kind | None, option]


_table = partial(_flag, "Table")
_book = partial(_flag, "The book")
_model = partial(_flag, "Model")
_own_model = partial(_flag, "Your own model")
_costs = partial(_flag, "Costs")
_limits = partial(_flag, "Limits to certify")
_columns = partial(_table, list[str], "COLUMN")
_cost = partial(_costs, float, "COST")
_cutoff = partial(_flag, "Your own cut-offs", float, "SHARE")
_share = partial(_limits, float, "SHARE")

# Groups of flags for `with_flags`. Each is named as `training.config.load_config` takes it.
READING_FLAGS = {
    "decimal": _table(
        str, "MARK", "The decimal mark, '.' or ',', if the numbers leave it in doubt."
    ),
    "sheet": _table(str, "NAME", "Which sheet of a workbook to read."),
    "encoding": _table(
        str, "NAME", "The file's encoding, such as gbk, if it is not Unicode or Western."
    ),
    "no_header": _table(
        bool,
        None,
        "The file has no header. Its columns are column_1, column_2 and so on.",
        "--no-header",
    ),
}
LABEL_FLAGS = {
    "bad": _table(list[str], "LABEL", "An outcome that means a default. Repeatable."),
    "good": _table(
        list[str],
        "LABEL",
        "An outcome that means no default. With --bad too, other rows are left out. Repeatable.",
    ),
}
TABLE_FLAGS = {
    "target": _table(str, "COLUMN", "The column that holds the outcome."),
    **LABEL_FLAGS,
    "drop": _columns("Leave out a column, or all that fit a pattern with *. Repeatable."),
    "features": _columns(
        "Allow only these columns as features. Takes patterns with *. Repeatable.", "--feature"
    ),
    "protected": _columns("Keep a column for audit, unseen by the model. Repeatable."),
    "allow_traits": _columns(
        "Let a column that looks like a protected trait be a feature. Repeatable.", "--allow-trait"
    ),
    "date": _table(str, "COLUMN", "The date on which each loan was made."),
    "missing_words": _table(
        list[str], "WORD", "A word that means a missing value. Repeatable.", "--missing-word"
    ),
} | READING_FLAGS
COST_FLAGS = {
    "cost_bad_approval": _cost("The cost of approving a bad loan. A new model takes 5."),
    "cost_good_decline": _cost("The cost of declining a good loan. A new model takes 1."),
    "cost_review": _cost("The cost of reviewing a referral. A new model takes 0.75."),
    "review_catches": _costs(
        float, "SHARE", "The share of bad loans that a review declines. A new model takes 1."
    ),
    "review_turns_away": _costs(
        float, "SHARE", "The share of good loans that a review declines. A new model takes 0."
    ),
}
CONFIDENCE_FLAG = {
    "confidence": _share("The confidence that all the limits hold. A new model takes 0.95.")
}
LIMIT_FLAGS = {
    name: _share(f"The limit on {limit.meaning}.") for name, limit in LIMITS.items()
} | CONFIDENCE_FLAG
LIMIT_FLAGS["stress"] = _limits(
    float, "G", "Limits on defaults and losses must hold at G times the odds of default."
)
CUTOFF_FLAGS = {
    "approve_up_to": _cutoff("Approve up to this default probability, whatever the costs say."),
    "decline_from": _cutoff("Decline from this default probability, whatever the costs say."),
}
BOOK_FLAGS = {
    "horizon_days": _book(
        float, "N", "The days that an outcome takes to be known. Younger loans are left out."
    ),
    "as_of": _book(
        str, "DATE", "The day on which the table was exported.", show_default="its latest date"
    ),
    "default_days_past_due": _book(
        int, "N", "The days past due at which a servicing row shows a default.", show_default="90"
    ),
    "group": _book(
        str,
        "COLUMN",
        "The column that identifies the borrower, if a borrower may have several rows.",
    ),
    "applications": _book(
        Path,
        "FILE",
        "Recent applications as they arrived, to find columns that are filled in later.",
    ),
    "population_bad_rate": _book(
        float, "SHARE", "The book's real bad rate, if the table is a sample with a different one."
    ),
    "incumbent": _book(str, "COLUMN", "The old score or decision, to compare with."),
    "amount": _book(str, "COLUMN", "The amount lent, for costs and losses in money."),
    "loss": _book(str, "COLUMN", "The money that each loan lost."),
    "loss_given_default": _book(
        float, "SHARE", "The share of its amount that a default loses, where no loss is given."
    ),
}
SERVICING_FLAGS = {
    "servicing": _book(
        Path, "FILE", "The loans' days past due, month by month, for the early warning."
    ),
    "loan_id": _book(str, "COLUMN", "The column that names each loan, there and in the table."),
}
MODEL_FLAGS = {
    "family": _model(
        str,
        "NAME",
        f"The kind of model: {', '.join(name for name in FAMILIES if name != IMPORTED)}.",
        show_default=DEFAULT_FAMILY,
    ),
    "robust_budget": _model(
        float,
        "LENGTH",
        "Refer approvals that a change of this size in the rank-scaled features might overturn.",
    ),
    "robust_features": _model(
        list[str],
        "COLUMN",
        "A feature that applicants can influence. Repeatable.",
        "--robust-feature",
    ),
    "safer_when_higher": _model(
        list[str], "COLUMN", "A number with which risk must never rise. Repeatable."
    ),
    "riskier_when_higher": _model(
        list[str], "COLUMN", "A number with which risk must never fall. Repeatable."
    ),
    "may_be_missing": _model(
        list[str],
        "COLUMN",
        "A feature whose gaps are harmless although the table has none. Takes *. Repeatable.",
    ),
    "brake": _model(str, "auto|off", "With off, a warning or a breach only raises an alarm."),
    "open_columns": _model(
        list[str],
        "COLUMN",
        "A column, such as a postcode, in which rules expect any value. Takes *. Repeatable.",
        "--open-column",
    ),
    "extra_fields": _model(
        str,
        "CHOICE",
        "Whether to 'refuse' or 'ignore' a request's other fields.",
        show_default="refuse",
    ),
    "preset": _model(str, "NAME", "Give 'paper' for the settings of the SCARF paper."),
    "trees": _model(int, "N", "Trees in the forest.", show_default="500"),
    "seed": _model(int, "N", "The seed of every random choice.", show_default="0"),
}
IMPORT_FLAGS = {
    "model": _own_model(
        Path, "FILE", "A LightGBM text model, an XGBoost JSON model or a points table, to certify."
    ),
    "model_score": _own_model(
        str, "COLUMN", "The probability or points that this model gave each loan."
    ),
    "fitted_until": _own_model(
        str, "DATE", "The date of the last loan that it was fitted on. Only later loans are used."
    ),
}
TRAINING_FLAGS = TABLE_FLAGS | BOOK_FLAGS | COST_FLAGS | LIMIT_FLAGS | CUTOFF_FLAGS | MODEL_FLAGS
# For a file of loans that a trained version is to read.
LATER_FILE_FLAGS = READING_FLAGS | LABEL_FLAGS | {"date": TABLE_FLAGS["date"]}


def book_flags(*names: str) -> dict[str, Any]:
    return {name: BOOK_FLAGS[name] for name in names}


def with_flags(*groups: dict[str, Any]) -> Callable[[Command], Command]:
    """Gives a command these flags, which arrive in its `**flags`, as None if they are not given."""

    def add(command: Command) -> Command:
        hints = {name: hint for group in groups for name, hint in group.items()}
        *parameters, _ = signature(command).parameters.values()
        parameters += [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=hint)
            for name, hint in hints.items()
        ]
        command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = command.__annotations__ | hints
        return command

    return add
