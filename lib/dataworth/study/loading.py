"""From a TOML file and overrides to a `Study`, or to a list of all that is wrong with it."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from dataworth.errors import StudyError
from dataworth.study.base import Section
from dataworth.study.study import Study

StudyLike = Study | Mapping[str, Any] | str | Path


def load_study(study: StudyLike, overrides: Sequence[str] = ()) -> Study:
    """Accept a path, a mapping shaped like the file, or a study; apply `key=value` overrides."""
    folder = Path.cwd()
    if isinstance(study, Study):
        raw = study.model_dump(exclude_unset=True) | {"output": study.output}
    elif isinstance(study, Mapping):
        raw = dict(study)
    else:
        raw, folder = _read_toml(Path(study)), Path(study).absolute().parent
    for override in overrides:
        raw = _with_override(raw, override)
    try:
        parsed = Study.model_validate(raw, context={"folder": folder})
    except ValidationError as error:
        raise StudyError(*dict.fromkeys(map(_describe, error.errors()))) from None
    if problems := parsed.problems():
        raise StudyError(*problems)
    return parsed


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise StudyError(f"Cannot read the study {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise StudyError(f"{path} is not valid TOML in UTF-8: {error}") from None


def _with_override(raw: dict[str, Any], override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals or not key.strip():
        raise StudyError(f"--set {override}: write key=value, such as economics.base_rate=0.05")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # Shells eat quotes, so what is not TOML is a string.

    def replace(section: Any, path: list[str]) -> dict[str, Any]:
        if not isinstance(section, dict):
            raise StudyError(f"--set {key}: {path[0]!r} is not inside a section")
        name, *rest = path
        return section | {name: replace(section.get(name, {}), rest) if rest else value}

    return replace(raw, key.strip().split("."))


def known_keys(section: type[Section] = Section) -> Iterator[str]:
    for subclass in section.__subclasses__():
        yield from subclass.model_fields
        yield from known_keys(subclass)


def _describe(error: ErrorDetails) -> str:
    # pydantic adds the alternatives of a union to the path, as "function-after[...]" and the like.
    path = [
        str(part + 1) if isinstance(part, int) else part
        for part in error["loc"]
        if not str(part).startswith(("function-", "constrained-"))
    ]
    where = ".".join(path) or "study"
    if error["type"] == "extra_forbidden":
        close = difflib.get_close_matches(path[-1], set(known_keys()) - {path[-1]}, n=1)
        return f"{where}: unknown key; " + (f"did you mean `{close[0]}`?" if close else "remove it")
    if error["type"] == "missing":
        return f"{where}: this key is required"
    if error["type"] == "value_error":
        return f"{where}: {error['ctx']['error']}"
    given = error["input"]
    return f"{where}: {error['msg']}" + ("" if isinstance(given, dict) else f", not {given!r}")
