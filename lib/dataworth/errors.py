"""The errors that are the user's to fix: exit code 2."""


class StudyError(Exception):
    """A bad study or input. Each problem names its cause and the fix."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)
