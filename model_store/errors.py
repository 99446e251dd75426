"""What can go wrong with a store."""

from scarf_core.errors import ScarfError


class StoreError(ScarfError):
    """The store cannot be read or written."""


class UnknownVersionError(StoreError):
    """No version has that name, or there is no champion yet."""


class DamagedVersionError(StoreError):
    """A version is incomplete, altered or of a newer format."""


class TestedMeanwhileError(StoreError):
    """Another version was tested on a revision's rows first, so its test must be stricter."""


class RefusedChangeError(StoreError):
    """A promotion, rollback or challenge that the store's rules do not allow."""


class UnknownProposalError(RefusedChangeError):
    """No proposal has that id."""


class OwnProposalError(RefusedChangeError):
    """Whoever proposed a change cannot approve it."""
