"""`scarf audit`, and the commands that seal and verify the ledger."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.ledger import open_ledger, open_record
from app.cli.options import DEFAULT_STORE, JsonOption, StoreOption
from scarf_core.errors import ScarfError, SettingsError
from scarf_core.spelling import printable

if TYPE_CHECKING:
    from app.ledger.seals.sealing import Checkpoint

_LARGEST_CHECKPOINT = 4096


def audit(
    after: Annotated[int, typer.Option(min=0, max=2**62, help="Only later events than this.")] = 0,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """List who did what, when and why: changes of version, halts, verdicts, erasures and more."""
    from app.cli.console import warn
    from app.errors import LedgerUnavailableError
    from app.ledger.event_words import in_words
    from app.ledger.events import all_events, log_store
    from model_store import ModelStore

    with open_ledger(store, creates=True) as ledger:
        try:
            log_store(ledger.database, ModelStore(store))
        except LedgerUnavailableError:  # an auditor's role may only read
            warn(["The log lacks the store's latest changes. `scarf models list` has them."])
        found = all_events(ledger.database, after)
        if as_json:
            print(json.dumps({"events": list(found)}))
            return
        for event in found:
            when = event["at"][:19].replace("T", " ")
            print(printable(f"{event['sequence']:>5}  {when}  {in_words(event)}"))


def seal(
    out: Annotated[Path, typer.Option(help="Where to write the checkpoint. Keep it elsewhere.")],
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Seal all that is recorded so far, and write a checkpoint for `scarf ledger verify`."""
    from app.ledger.seals.sealing import Sealer, checkpoint
    from model_store.drafts import drafted_file

    earlier = _read_checkpoint(out) if out.is_file() and out.stat().st_size else None
    with open_record(store) as ledger, drafted_file(out, private=False) as file:
        now = earlier and checkpoint(ledger.database, earlier.seal)
        if earlier and (now is None or now.digest != earlier.digest):
            raise ScarfError(
                f"{out} holds a checkpoint that this ledger does not have, and it was kept as "
                "evidence. Run `scarf ledger verify` with it, or choose another name."
            )
        count = Sealer(ledger.database).seal()
        reached = checkpoint(ledger.database)
        assert reached is not None
        file.write(f"{reached.model_dump_json()}\n".encode())
    print(f"Sealed {count:,} more row(s), up to seal {reached.seal:,}.")
    print(f"Keep {out} where nobody who can write to the ledger can change it.")


def verify(
    checkpoint: Annotated[
        Path | None, typer.Option(help="One that `seal` wrote, or that the service logged.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Check every sealed row. Fails, and says where, if one was changed, removed or added."""
    from app.ledger.seals import verifying

    kept = _read_checkpoint(checkpoint) if checkpoint else None
    with open_ledger(store) as ledger:
        ledger.database.require_current()
        found = verifying.verify(ledger.database, kept)
    if as_json:
        faults = [fault._asdict() for fault in found.faults]
        counts = {"sealed": dict(found.sealed), "unsealed": dict(found.unsealed), "faults": faults}
        print(json.dumps(vars(found) | counts))
    else:
        sealed = ", ".join(f"{found.sealed[name]:,} {name}" for name in found.unsealed)
        print(f"Checked {sealed}.")
        print(f"The audit log accounts for {found.erased:,} erased and {found.purged:,} purged.")
        if count := found.unsealed.total():
            print(f"{count:,} later row(s) are not sealed yet, so nothing is proved of them.")
    if found.fault_count:
        places = (f"{place.capitalize()} {at} {what}." for place, at, what in found.faults)
        headline = f"Sealed history was altered, in {found.fault_count:,} place(s)."
        raise ScarfError("\n  ".join([headline, *places]))
    if not as_json:
        print(
            f"Sealed history is whole, and has the checkpoint's seal {kept.seal:,}."
            if kept
            else "Sealed history is whole. Give --checkpoint to show that it was not rebuilt."
        )


def _read_checkpoint(path: Path) -> "Checkpoint":
    from pydantic import ValidationError

    from app.ledger.seals.sealing import Checkpoint

    try:
        with path.open("rb") as file:
            return Checkpoint.model_validate(json.loads(file.read(_LARGEST_CHECKPOINT)))
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValidationError, ValueError, RecursionError):
        raise SettingsError(f"{path} is not a checkpoint, and was left as it is.") from None


COMMANDS: dict[str, Callable[..., None]] = {"seal": seal, "verify": verify}
