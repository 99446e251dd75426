"""Errors that a user can act on. Their messages never hold an applicant's values."""


class ScarfError(Exception):
    """A mistake in the user's input or set-up, with a message that says what to do."""


class SettingsError(ScarfError):
    """Costs, limits or options that cannot be used."""


class DataError(ScarfError):
    """Rows that cannot be read or learnt from."""


class FeatureError(DataError):
    """One feature of one application has an unknown name or the wrong kind of value."""

    def __init__(self, feature: str, message: str) -> None:
        super().__init__(message)
        self.feature = feature

    def __reduce__(self) -> tuple[type["FeatureError"], tuple[str, str]]:
        return FeatureError, (self.feature, str(self))
