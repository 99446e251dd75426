"""A folder of versions, and the one file that says which of them is live."""

import json
import logging
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError

from model_store import check, files, folder
from model_store.errors import (
    DamagedVersionError,
    RefusedChangeError,
    StoreError,
    UnknownVersionError,
)
from model_store.findings import Finding, TrackRecord
from model_store.objections import LONGEST_REASON, Acceptance, Objection
from model_store.state import MONITOR, VERSION_NAME, Action, Challenge, Change, State, stamp
from model_store.traffic import Calls
from model_store.version import Outline, Summary, Version
from scarf_core.arrays import Hashes
from scarf_core.certification.certificate import Doubt
from scarf_core.errors import SettingsError

STATE_FILE, FINDINGS_FILE = "state.json", "findings.json"
HALT_FILE = "halted"  # empty, so that a halt works on a full disk or with a lost state file
SHARED_ROWS = 0.05  # overlap past which two certificates count as using the same rows
_VERSION_NAME = re.compile(VERSION_NAME)
Content = TypeVar("Content")


class ModelStore:
    """Any number of processes may read and change one store at once."""

    def __init__(self, root: Path | str) -> None:
        self.root = Path(root)

    def names(self) -> list[str]:
        """Version names, oldest first."""
        found = (path.name for path in self.root.glob("v*") if _VERSION_NAME.fullmatch(path.name))
        return sorted(found, key=lambda name: int(name[1:]))

    def state(self) -> State:
        state = self._read(STATE_FILE, State)
        # A resume removes the halt file before it writes the state, so the file is read last.
        return replace(state, halted=True) if (self.root / HALT_FILE).exists() else state

    def load(self, name: str | None = None) -> Version:
        """The named version, or the champion, with every checksum and index verified."""
        return folder.read_version(self._folder(name))

    def summary(self, name: str | None = None) -> Summary:
        return folder.read_summary(self._folder(name))

    def outline(self, name: str | None = None) -> Outline:
        return folder.read_outline(self._folder(name))

    def checksum(self, name: str) -> str:
        """Which version has this name now. It reads one small file, and verifies nothing."""
        return folder.read_checksum(self.root / name)

    def inherited_certification_rows(self, version: Version) -> Hashes:
        """The version's certification rows, and those of each ancestor that this store has."""
        rows, parent = version.certification_rows, version.summary.parent
        for name in reversed(self.names()):
            if name == parent:
                rows = np.union1d(rows, folder.read_certification_rows(self.root / name))
                parent = self.summary(name).parent
        return rows

    def describe(self) -> dict[str, Any]:
        """For JSON. A damaged version is listed with its `problem`, and hides no other."""
        state, versions = self.state(), []
        for name in self.names():
            try:
                outline = self.outline(name)
                entry = outline.summary.describe() | self.track_record(outline.summary).describe()
                entry["train_again"] = outline.train_again
            except DamagedVersionError as error:
                entry = {"version": name, "problem": str(error)}
            versions.append(entry | {"champion": name == state.champion})
        history = [asdict(change) for change in state.changes()]
        live = state.describe() | state.describe_challenge()
        return live | {"versions": versions, "history": history}

    def finding(self, summary: Summary) -> Finding | None:
        return self._findings().get(summary.checksum)

    def record_finding(self, summary: Summary, finding: Finding | None) -> Finding | None:
        """Gives the one that stands, which is another worker's if that found the same first."""
        with self._changing():
            first = self.finding(summary)
            if first and finding and (first.state, first.limits) == (finding.state, finding.limits):
                return first
            found = self._findings() | {summary.checksum: finding}
            kept = {checksum: asdict(entry) for checksum, entry in found.items() if entry}
            files.replace_file(self.root / FINDINGS_FILE, json.dumps(kept, indent=1).encode())
        return finding

    def track_record(self, summary: Summary) -> TrackRecord:
        """The certificate with today's doubts, and the finding of the version's live outcomes.

        A breach of its parent adds the note `follows_breach`, even if it was found later. The note
        is dropped once the version has a finding of its own.
        """
        certificate, finding = summary.certificate, self.finding(summary)
        doubts = [doubt for doubt in certificate.doubts if doubt.kind != "follows_breach"]
        if finding is None:
            stored = [doubt for doubt in certificate.doubts if doubt.kind == "follows_breach"]
            doubts += stored or self.doubts_after(summary.parent, summary.name)
        return TrackRecord(replace(certificate, doubts=tuple(doubts)), finding)

    def doubts_after(self, parent: str | None, child: str | None = None) -> list[Doubt]:
        """`follows_breach`, if the parent was breached or still follows a breach itself."""
        # A parent that is not older than its child belongs to another store.
        if parent not in self.names() or (child and int(parent[1:]) >= int(child[1:])):
            return []
        try:
            theirs = self.track_record(self.summary(parent))
        except DamagedVersionError:
            return []
        if theirs.breach is None:
            return [doubt for doubt in theirs.certificate.doubts if doubt.kind == "follows_breach"]
        text = (
            f"It comes from {parent}, whose approvals broke their limit. Its rows may predate the "
            "worst, so certify it with --stress. The doubt ends when its own outcomes speak."
        )
        return [Doubt("follows_breach", text)]

    def check_writable(self) -> None:
        """Fail now, and change nothing, if a long training could not be saved afterwards."""
        self.state()
        existing = next(
            path for path in self.root.absolute().joinpath("_").parents if path.exists()
        )
        probe = existing / f".probe-{uuid.uuid4().hex}"
        try:
            probe.touch()
            probe.unlink()
        except OSError as error:
            raise self._unwritable(error) from error

    def objections(
        self,
        name: str,
        calls: Calls | None = (),
        champion: str | None = None,
        as_challenger: bool = False,
    ) -> list[Objection]:
        """The objections to letting a version decide in place of `champion`, by default today's.

        `calls` are recent ones, or None if they cannot be read.
        """
        version, champion = self.load(name), champion or self.state().champion
        found = self._against_itself(version.summary)
        if champion in (None, name):
            return found
        try:
            theirs = self.outline(champion)
        except (DamagedVersionError, UnknownVersionError) as error:
            text = f"The champion's rules and limits cannot be compared with {name}'s. {error}"
            return [*found, Objection("drops_rule", text)]
        return [*found, *check.against_champion(version, theirs, calls, as_challenger)]

    def publish(self, version: Version, by: str) -> Version:
        """Write the next version. The first that meets no objection becomes champion."""
        with self._changing():
            state, names = self.state(), self.names()
            # A name is never given twice, even if its folder was deleted since.
            used = [*names, *(change.version for change in state.changes() if change.version)]
            number = 1 + max((int(name[1:]) for name in used), default=0)
            uses = self._earlier_uses(version.certification_rows, names)
            certificate = replace(version.summary.certificate, earlier_uses=uses)
            summary = replace(
                version.summary, name=f"v{number}", created_at=stamp(), certificate=certificate
            )
            version = replace(version, summary=self._write(replace(version, summary=summary)))
            # A sound earlier version with no champion means that the state file was lost.
            # A person must then choose the champion.
            is_first = state.champion is None and all(map(self._was_held_back, names))
            if is_first and not summary.parent and not self._against_itself(version.summary):
                self._record(replace(state, champion=version.name), "promote", by)
        return version

    def promote(
        self,
        name: str,
        by: str,
        force: bool = False,
        instead_of: str | None = None,
        acceptance: Acceptance | None = None,
        calls: Calls | None = (),
    ) -> State:
        """With `instead_of`, refuse if someone has changed the champion from that one since.

        An empty text stands for no champion.
        """
        acceptance = acceptance or Acceptance(force=force)
        self._folder(name)  # before the lock, which would make a mistyped store's folder
        with self._changing():
            state, found = self.state(), self.objections(name, calls)
            if state.champion == name:
                return state
            if instead_of not in (None, state.champion or ""):
                raise RefusedChangeError(
                    f"{name} was not promoted, since the champion has changed meanwhile "
                    f"from {instead_of or 'none'} to {state.champion}."
                )
            accepted = acceptance.overrule(name, found)
            previous = (*state.previous, state.champion) if state.champion else ()
            state = replace(state, champion=name, previous=previous)
            return self._record(state, "promote", by, accepted, acceptance.reason)

    def rollback(self, by: str, acceptance: Acceptance | None = None) -> State:
        """Restore the previous champion. Repeating it goes further back."""
        acceptance = acceptance or Acceptance()
        with self._changing():
            state = self.state()
            if not state.previous:
                raise RefusedChangeError("There is no previous champion to roll back to.")
            *earlier, name = state.previous
            # A rollback is urgent and the version has decided before, so only a breach stops it.
            found = self._against_itself(self.load(name).summary)
            accepted = acceptance.overrule(name, (o for o in found if o.kind == "breached"))
            state = replace(state, champion=name, previous=tuple(earlier))
            return self._record(state, "rollback", by, accepted, acceptance.reason)

    def challenge(
        self,
        name: str,
        by: str,
        share: float = 0,
        acceptance: Acceptance | None = None,
        calls: Calls | None = (),
    ) -> State:
        """Give a version a share of the traffic, or none, in place of any other challenger."""
        if not 0 <= share <= 1:
            raise SettingsError(
                f"The share must be from 0 to 1, such as 0.1 for a tenth, and it is {share}."
            )
        acceptance, challenger = acceptance or Acceptance(), self.outline(name)
        with self._changing():
            state = self.state()
            _check_challenger(challenger, self.outline())
            found = self.objections(name, calls, as_challenger=True)
            last = state.challenger
            if last and last.version == name and share <= last.share:
                # It will decide no more than it does now. Only accepting a breach is news.
                is_new = share and acceptance.covers("breached") and not state.is_breach_accepted
                found = [o for o in found if is_new and o.kind == "breached"]
                if share == last.share and not found:
                    return state
            elif not share:
                found = [objection for objection in found if objection.kind == "infeasible"]
            accepted = acceptance.overrule(name, found)
            if last and last.version != name:
                state = _without_challenger(state, by)
            return self._save(_with_share(state, name, by, share, accepted, acceptance.reason))

    def end_breached_share(self, name: str, breach: Finding) -> None:
        """Sends a version back to shadow, unless it is no challenger or its breach is accepted."""

        def is_due(state: State) -> bool:
            now = state.challenger
            return bool(now and now.version == name and now.share and not state.is_breach_accepted)

        if is_due(self.state()):
            with self._changing():
                if is_due(state := self.state()):
                    self._save(_with_share(state, name, MONITOR, 0, (), breach.text))

    def end_challenge(self, by: str, name: str | None = None) -> State:
        """With `name`, refuse if the challenger is another."""
        with self._changing():
            state = self.state()
            if state.challenger is None:
                return state
            if name not in (None, state.challenger.version):
                raise RefusedChangeError(
                    f"The challenger is {state.challenger.version}, so nothing was stopped."
                )
            return self._save(_without_challenger(state, by))

    def set_halted(self, halted: bool, by: str, reason: str | None = None) -> State:
        """Set or clear the stop switch, under which every case is referred."""
        marker = self.root / HALT_FILE
        # Trimmed and not refused, since nothing may stand in the way of a halt.
        reason = (reason or "")[:LONGEST_REASON].encode(errors="replace").decode().strip() or None
        if halted:
            with suppress(OSError):  # without waiting for the lock
                marker.touch()
        try:
            with self._changing():
                return self._switch(self.state(), halted, by, reason)
        except StoreError as error:
            if not (halted and marker.exists()):
                raise
            logging.getLogger("scarf").warning("The halt holds, but has no record. %s", error)
        try:
            return self.state()
        except StoreError:
            return State(halted=True)

    def restore_halt(self, seen: State, by: str) -> None:
        """Halts, unless the state has changed since it was `seen`."""
        with self._changing():
            if self.state() == seen:
                self._switch(seen, True, by)

    def _switch(self, state: State, halted: bool, by: str, reason: str | None = None) -> State:
        if halted:
            (self.root / HALT_FILE).touch()
        else:
            (self.root / HALT_FILE).unlink(missing_ok=True)
        action: Action = "halt" if halted else "resume"
        return self._record(replace(state, halted=halted), action, by, reason=reason)

    def _against_itself(self, summary: Summary) -> list[Objection]:
        try:
            return list(check.against_itself(summary.name, self.track_record(summary)))
        except StoreError as error:
            text = f"Whether {summary.name} was breached is not known, since {error}"
            found = check.against_itself(summary.name, TrackRecord(summary.certificate))
            return [*found, Objection("breached", text)]

    def _was_held_back(self, name: str) -> bool:
        with suppress(DamagedVersionError):
            return any(check.against_itself(name, TrackRecord(self.summary(name).certificate)))
        return False

    def _findings(self) -> dict[str, Finding]:
        return self._read(FINDINGS_FILE, dict[str, Finding])

    def _read(self, name: str, kind: type[Content]) -> Content:
        """A file that was never written reads as empty."""
        path = self.root / name
        try:
            content: Content = _adapter(kind).validate_json(path.read_bytes())
        except FileNotFoundError:
            return kind()
        except (OSError, ValidationError) as error:
            cause = error.strerror if isinstance(error, OSError) else "damaged or too new"
            raise StoreError(f"{path} cannot be read ({cause}).") from error
        return content

    def _folder(self, name: str | None) -> Path:
        name = self.state().champion if name is None else name
        if name is not None and _VERSION_NAME.fullmatch(name) and (self.root / name).exists():
            return self.root / name
        names = self.names()
        if not names:
            raise UnknownVersionError(
                f"The store {self.root} has no model. "
                "Train one with `scarf train DATA --target COLUMN`, or try `scarf demo`."
            )
        if name is None:
            raise UnknownVersionError(
                f"The store {self.root} has no champion. "
                f"Choose one with `scarf models promote {names[-1]}`."
            )
        raise UnknownVersionError(
            f"There is no version {name[:40]!r}. The newest in the store is {names[-1]}."
        )

    def _write(self, version: Version) -> Summary:
        """Returns the summary as it is stored."""
        staging = self.root / ".staging"
        shutil.rmtree(staging, ignore_errors=True)  # left by a killed writer
        try:
            staging.mkdir()
            folder.write_version(staging, version)
            stored = folder.read_version(staging).summary
            staging.rename(self.root / version.name)
            files.sync_folder(self.root)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        return replace(version.summary, checksum=stored.checksum, format=stored.format)

    def _earlier_uses(self, rows: Hashes, names: list[str]) -> int:
        uses = 0
        for name in names if len(rows) else ():
            with suppress(DamagedVersionError):
                theirs = folder.read_certification_rows(self.root / name)
                uses += bool(np.isin(rows, theirs).mean() > SHARED_ROWS)
        return uses

    def _record(
        self,
        state: State,
        action: Action,
        by: str,
        accepted: tuple[Objection, ...] = (),
        reason: str | None = None,
    ) -> State:
        if action in ("promote", "rollback"):  # a new champion ends the challenge
            state = _without_challenger(state, by)
        change = Change(action, state.champion, by, stamp(), accepted, reason)
        return self._save(replace(state, history=(*state.history, change)))

    def _save(self, state: State) -> State:
        files.replace_file(self.root / STATE_FILE, json.dumps(asdict(state), indent=1).encode())
        return state

    @contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            busy = StoreError(f"Another process is changing the store {self.root}. Try again.")
            with files.locked(self.root / ".lock", busy):
                yield
        except OSError as error:
            raise self._unwritable(error) from error

    def _unwritable(self, error: OSError) -> StoreError:
        return StoreError(f"The store {self.root} cannot be written: {error.strerror}.")


def _check_challenger(challenger: Outline, champion: Outline) -> None:
    name, ours, theirs = challenger.name, challenger.schema, champion.schema
    if name == champion.name:
        raise RefusedChangeError(f"{name} is the champion, so it cannot be the challenger.")
    if not theirs.has_classes_of(ours):
        raise RefusedChangeError(
            f"{name} has the classes {list(ours.classes)} and the champion {champion.name} has "
            f"{list(theirs.classes)}. A challenger needs the same classes, in the same order."
        )


def _with_share(
    state: State,
    name: str,
    by: str,
    share: float,
    accepted: tuple[Objection, ...],
    reason: str | None,
) -> State:
    after = len(state.history)
    begun = Challenge("challenge", name, by, stamp(), float(share), after, accepted, reason)
    return replace(state, challenges=(*state.challenges, begun))


def _without_challenger(state: State, by: str) -> State:
    if state.challenger is None:
        return state
    end = Challenge("end_challenge", state.challenger.version, by, stamp(), 0, len(state.history))
    return replace(state, challenges=(*state.challenges, end))


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
