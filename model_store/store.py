"""Changes a store: new versions, and the one file that says which of them is live."""

import json
import logging
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from model_store import check, files, folder, proposals
from model_store.errors import (
    DamagedVersionError,
    RefusedChangeError,
    StoreError,
    TestedMeanwhileError,
)
from model_store.findings import Finding, TrackRecord
from model_store.objections import Acceptance, trimmed
from model_store.reader import FINDINGS_FILE, HALT_FILE, STATE_FILE, StoreReader
from model_store.state import MONITOR, Action, Signature, State, Step, Terms, stamp
from model_store.traffic import Calls
from model_store.version import Outline, Summary, Version
from scarf_core.arrays import Hashes
from scarf_core.certification.limits import LARGEST_STRESS
from scarf_core.errors import SettingsError

SHARED_ROWS = 0.05  # overlap past which two certificates count as using the same rows


class ModelStore(StoreReader):
    """Any number of processes may read and change one store at once.

    With `second_approver`, or where the state asks for one, a change that lets more be approved is
    only proposed, and raises `ProposedError`.
    """

    def __init__(self, root: Path | str, second_approver: bool = False) -> None:
        super().__init__(root)
        self._second_approver = second_approver

    def record_finding(self, summary: Summary, finding: Finding | None) -> Finding | None:
        """Gives the one that stands, which is another worker's if that found the same first."""
        with self._changing():
            first = self.finding(summary)
            if first and finding and (first.state, first.limits) == (finding.state, finding.limits):
                return first
            found = self._findings() | {summary.policy_id: finding}
            kept = {checksum: asdict(entry) for checksum, entry in found.items() if entry}
            files.replace_file(self.root / FINDINGS_FILE, json.dumps(kept, indent=1).encode())
        return finding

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

    def publish(self, version: Version, by: str) -> Version:
        """Write the next version. The first that meets no objection becomes champion."""
        with self._changing():
            state, names = self.state(), self.names()
            # A name is never given twice, even if its folder was deleted since.
            used = [*names, *(change.version for change in state.changes() if change.version)]
            number = 1 + max((int(name[1:]) for name in used), default=0)
            certificate = version.summary.certificate
            if _ran_own_test(version.summary):
                uses = self.tests_of(version.certification_rows)
                if 0 < certificate.retest < uses:
                    raise TestedMeanwhileError("Its rows were tested meanwhile. Revise it again.")
                certificate = replace(certificate, earlier_uses=max(uses, certificate.retest))
            summary = replace(
                version.summary, name=f"v{number}", created_at=stamp(), certificate=certificate
            )
            version = replace(version, summary=self._write(replace(version, summary=summary)))
            # A sound earlier version with no champion means that the state file was lost.
            # A person must then choose the champion.
            is_first = state.champion is None and all(map(self._was_held_back, names))
            is_free = is_first and not summary.parent and not self.needs_approval(state)
            if is_free and not self._against_itself(version.summary):
                self._save(state.promoted(version.name, Signature(by)))
        return version

    def tests_of(self, rows: Hashes) -> int:
        """How many versions were tested on these rows, with any lost one that a later counted."""
        tests = most = 0
        for name in self.names() if len(rows) else ():
            with suppress(DamagedVersionError):
                theirs = folder.read_certification_rows(self.root / name)
                if np.isin(rows, theirs).mean() > SHARED_ROWS:
                    summary = self.summary(name)
                    tests += _ran_own_test(summary)
                    most = max(most, summary.certificate.earlier_uses + 1)
        return max(tests, most)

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
            signed = Signature(by, acceptance.overrule(name, found), acceptance.reason)
            self._hold_for_approval(state, Terms("promote", name, self.checksum(name)), signed)
            return self._save(state.promoted(name, signed))

    def rollback(
        self, by: str, acceptance: Acceptance | None = None, to: str | None = None
    ) -> State:
        """Restore the previous champion, if it is `to`. Repeating it goes further back."""
        acceptance = acceptance or Acceptance()
        with self._changing():
            state = self.state()
            if not state.previous:
                raise RefusedChangeError("There is no previous champion to roll back to.")
            name = state.previous[-1]
            if to not in (None, name):
                raise RefusedChangeError(
                    f"Nothing was rolled back, since {state.champion} became champion meanwhile."
                )
            # A rollback is urgent and the version has decided before, so only a breach stops it.
            found = self._against_itself(self.load(name).summary)
            accepted = acceptance.overrule(name, (o for o in found if o.kind == "breached"))
            return self._save(state.rolled_back(Signature(by, accepted, acceptance.reason)))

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
            last = (
                state.challenger if state.challenger and state.challenger.version == name else None
            )
            if last and share <= last.share:
                # It will decide no more than it does now. Only accepting a breach is news.
                is_new = share and acceptance.covers("breached") and not state.is_breach_accepted
                found = [o for o in found if is_new and o.kind == "breached"]
                if share == last.share and not found:
                    return state
            elif not share:
                found = [objection for objection in found if objection.kind == "infeasible"]
            signed = Signature(by, acceptance.overrule(name, found), acceptance.reason)
            if share > (last.share if last else 0) or (share and signed.accepted):
                terms = Terms("challenge", name, self.checksum(name), float(share))
                self._hold_for_approval(state, terms, signed)
            return self._save(state.challenged(name, share, signed))

    def end_breached_share(self, name: str, breach: Finding) -> None:
        """Sends a version back to shadow, unless it is no challenger or its breach is accepted."""

        def is_due(state: State) -> bool:
            now = state.challenger
            return bool(now and now.version == name and now.share and not state.is_breach_accepted)

        if is_due(self.state()):
            with self._changing():
                if is_due(state := self.state()):
                    self._save(state.challenged(name, 0, Signature(MONITOR, (), breach.text)))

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
            return self._save(state.without_challenger(by))

    def set_halted(
        self, halted: bool, by: str, reason: str | None = None, seen: int | None = None
    ) -> State:
        """Set or clear the stop switch, under which every case is referred.

        A resume is refused if a halt has followed the first `seen` entries of the history.
        """
        marker, signed = self.root / HALT_FILE, Signature(by, (), trimmed(reason))
        if halted:
            with suppress(OSError):  # without waiting for the lock
                marker.touch()
        try:
            with self._changing():
                state = self.state()
                if not halted:
                    _check_none_since(state, seen, "halt")
                    if self.needs_approval(state) and not state.halted:
                        return state
                    self._hold_for_approval(state, Terms("resume"), signed)
                return self._switch(state, halted, signed)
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
                self._switch(seen, True, Signature(by))

    def set_brake(
        self, stress: float | None, by: str, reason: str | None, seen: int | None = None
    ) -> State:
        """None releases it. Easing is refused if it was set after the first `seen` entries."""
        if stress is not None and not 1 < stress <= LARGEST_STRESS:
            raise SettingsError(
                f"The stress multiplies the default odds, so it must be over 1 and at most "
                f"{LARGEST_STRESS}. For odds that are twice as high, write 2."
            )
        signed = Signature(by, (), trimmed(reason))
        with self._changing():
            if (state := self.state()).stress == stress:
                return state
            if (stress or 0) < (state.stress or 0):
                if not signed.reason:
                    raise SettingsError("Give a reason for easing the brake. It is recorded.")
                _check_none_since(state, seen, "brake")
                terms = Terms("brake" if stress else "release", stress=stress)
                self._hold_for_approval(state, terms, signed)
            return self._save(state.braked(stress, signed))

    def step_brake(self, step: Step, by: str = MONITOR) -> None:
        """Only ever tightens it. Any number of workers may call for the same step."""
        if self.state().is_news(step):
            with self._changing():
                if (state := self.state()).is_news(step):
                    signed = Signature(by, (), trimmed(step.reason))
                    stepped, waiting = state.stepped(step, signed), proposals.open_proposals(state)
                    # Whoever proposed to ease it had not seen this, so their proposal must lapse.
                    is_eased = any(proposal.action in ("brake", "release") for proposal in waiting)
                    if is_eased and stepped.history == state.history:
                        stepped = stepped.braked(state.stress, signed)
                    self._save(stepped)

    def stop_offers(self, by: str, reason: str | None, seen: State | None = None) -> State:
        """Unless they were stopped or resumed since the state was `seen`."""
        with self._changing():
            state = self.state()
            if state.offers_are_stopped or (seen and seen.offers != state.offers):
                return state
            return self._save(state.recorded("stop_offers", Signature(by, (), trimmed(reason))))

    def resume_offers(self, by: str, reason: str | None) -> State:
        """Their live test then starts again, on the loans from now on."""
        signed = Signature(by, (), trimmed(reason))
        with self._changing():
            if not (state := self.state()).offers_are_stopped:
                return state
            if not signed.reason:
                raise SettingsError("Give a reason for resuming offers. It is recorded.")
            self._hold_for_approval(state, Terms("resume_offers"), signed)
            return self._save(state.recorded("resume_offers", signed))

    def approve(self, proposal_id: str, by: str, calls: Calls | None = ()) -> State:
        """Makes a proposed change, unless it now meets a kind of objection that nobody accepted."""
        with self._changing():
            state = self.state()
            proposal = proposals.approvable(state, proposal_id, by)
            signed = Signature(proposal.by, (), proposal.reason, by, proposal_id)
            if proposal.action in ("brake", "release"):
                return self._save(state.braked(proposal.stress, signed))
            if proposal.action == "resume_offers":
                return self._save(state.recorded("resume_offers", signed))
            if (name := proposal.version) is None:
                return self._switch(state, False, signed)
            if self.checksum(name) != proposal.checksum:
                raise RefusedChangeError(f"{name} is no longer the version that was proposed.")
            is_share = proposal.action == "challenge"
            found = self.objections(name, calls, as_challenger=is_share)
            signed = signed._replace(accepted=proposal.acceptance.overrule(name, found))
            if is_share:
                return self._save(state.challenged(name, proposal.share, signed))
            return self._save(state.promoted(name, signed))

    def reject(self, proposal_id: str, by: str, reason: str | None = None) -> State:
        with self._changing():
            state = self.state()
            terms = proposals.still_open(state, proposal_id).terms
            signed = Signature(by, (), trimmed(reason), None, proposal_id)
            return self._save(state.recorded("reject", signed, terms))

    def set_second_approver(self, is_needed: bool, by: str) -> None:
        """Tells every command, whatever its own environment says."""
        if self.state().needs_second_approver != is_needed:
            with self._changing():
                if (state := self.state()).needs_second_approver != is_needed:
                    action: Action = "second_approver_on" if is_needed else "second_approver_off"
                    self._save(state.recorded(action, Signature(by)))

    def needs_approval(self, state: State) -> bool:
        return self._second_approver or state.needs_second_approver

    def _hold_for_approval(self, state: State, terms: Terms, signed: Signature) -> None:
        if self.needs_approval(state):
            changed, proposal = proposals.propose(state, terms, signed)
            self._save(changed)
            raise proposals.ProposedError(proposal)

    def _switch(self, state: State, halted: bool, signed: Signature) -> State:
        if halted:
            (self.root / HALT_FILE).touch()
        else:
            (self.root / HALT_FILE).unlink(missing_ok=True)
        return self._save(
            replace(state, halted=halted).recorded("halt" if halted else "resume", signed)
        )

    def _was_held_back(self, name: str) -> bool:
        with suppress(DamagedVersionError):
            return any(check.against_itself(name, TrackRecord(self.summary(name).certificate)))
        return False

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


def _ran_own_test(summary: Summary) -> bool:
    return not (summary.decides_as or summary.certificate.skipped)


def _check_challenger(challenger: Outline, champion: Outline) -> None:
    name, ours, theirs = challenger.name, challenger.schema, champion.schema
    if name == champion.name:
        raise RefusedChangeError(f"{name} is the champion, so it cannot be the challenger.")
    if not theirs.has_classes_of(ours):
        raise RefusedChangeError(
            f"{name} has the classes {list(ours.classes)} and the champion {champion.name} has "
            f"{list(theirs.classes)}. A challenger needs the same classes, in the same order."
        )


def _check_none_since(state: State, seen: int | None, action: Action) -> None:
    for change in () if seen is None else state.history[seen:]:
        if change.action == action:
            deed = "halted anew" if action == "halt" else "changed the brake"
            why = f" The reason was: {change.reason}" if change.reason else ""
            raise RefusedChangeError(f"Meanwhile {change.by} {deed}, and that holds.{why}")
