"""Reads a store: its versions, its state, and what stands against each version."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError

from model_store import check, folder
from model_store.errors import DamagedVersionError, StoreError, UnknownVersionError
from model_store.findings import Finding, TrackRecord
from model_store.objections import Objection
from model_store.proposals import open_proposals
from model_store.state import VERSION_NAME, State
from model_store.traffic import Calls
from model_store.version import Outline, Summary, Version
from scarf_core.arrays import Hashes
from scarf_core.certification.certificate import Doubt

STATE_FILE, FINDINGS_FILE = "state.json", "findings.json"
HALT_FILE = "halted"  # empty, so that a halt works on a full disk or with a lost state file
_VERSION_NAME = re.compile(VERSION_NAME)
Content = TypeVar("Content")


class StoreReader:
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
        waiting = list(map(asdict, open_proposals(state)))
        return live | {"versions": versions, "history": history, "proposals": waiting}

    def finding(self, summary: Summary) -> Finding | None:
        return self._findings().get(summary.policy_id)

    def standing_finding(self, summary: Summary) -> Finding | None:
        """Its own, or else the breach of a policy that it revises, whenever that was found."""
        findings = self._findings()
        earlier = (findings[policy] for policy in summary.revises if policy in findings)
        breach = next((finding for finding in earlier if finding.state == "breached"), None)
        if breach:
            breach = replace(breach, text=f"It revises a policy that was breached. {breach.text}")
        return findings.get(summary.policy_id, breach)

    def revised_by_child(self, parent: Summary) -> tuple[str, ...]:
        """The policies that a new revision follows: its parent's, and each certified sibling's.

        Otherwise a breached revision could be made again from its parent, with a clean record.
        """
        line = (*parent.revises, parent.policy_id)
        siblings = (s for s in self._summaries() if line[0] in s.revises and s.certificate.passed)
        return tuple(dict.fromkeys((*line, *(sibling.policy_id for sibling in siblings))))

    def relatives(self, summary: Summary) -> list[Summary]:
        """Oldest first: the version, all that decide as it does, and those that it revises."""
        policies = {summary.policy_id, *summary.revises}
        found = {other.name: other for other in self._summaries() if other.policy_id in policies}
        found[summary.name] = summary
        return [found[name] for name in sorted(found, key=lambda name: (len(name), name))]

    def _summaries(self) -> Iterator[Summary]:
        for name in self.names():
            with suppress(DamagedVersionError):
                yield _summary_with(self.root / name, self.checksum(name))

    def track_record(self, summary: Summary) -> TrackRecord:
        """The certificate with today's doubts, and the finding of the version's live outcomes.

        A breach of its parent adds the note `follows_breach`, even if it was found later. The note
        is dropped once the version has a finding of its own.
        """
        certificate, finding = summary.certificate, self.standing_finding(summary)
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

    def _against_itself(self, summary: Summary) -> list[Objection]:
        try:
            return list(check.against_itself(summary.name, self.track_record(summary)))
        except StoreError as error:
            text = f"Whether {summary.name} was breached is not known, since {error}"
            found = check.against_itself(summary.name, TrackRecord(summary.certificate))
            return [*found, Objection("breached", text)]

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


@lru_cache(maxsize=1024)
def _summary_with(path: Path, _checksum: str) -> Summary:
    return folder.read_summary(path)


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
