"""Settings."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Setting:
    key: str
    value: str  # as TOML
    origin: str


@dataclass(frozen=True, slots=True)
class ConfigProblem:
    origin: str  # "FILE:LINE:COLUMN"
    key: str
    message: str
    suggestion: str
    is_warning: bool


@dataclass(frozen=True, slots=True)
class Reload:
    applied: list[str]
    at_next_load: list[str]
    at_restart: list[str]
