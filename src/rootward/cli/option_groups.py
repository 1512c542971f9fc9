"""Options that several commands take together. Each group is a dataclass, with a field for each."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import rootward
from rootward.cli import options
from rootward.cli.printing import print_table
from rootward.errors import ArgumentError, InputError, SettingsError
from rootward.storage.atomic import refuse_existing
from rootward.storage.tables import table_format, write_table

if TYPE_CHECKING:
    import pandas as pd


def with_groups_expanded(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it, with each group's options in place of the group."""
    own = signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}

    @wraps(command)
    def expanded(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    parameters: list[Parameter] = []
    for name, parameter in own.items():
        parameters += signature(groups[name]).parameters.values() if name in groups else [parameter]
    keywords = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(expanded)["__signature__"] = Signature(keywords)
    return expanded


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def lines_of(path: Path | None) -> list[str] | None:
    """Those that are not empty."""
    if path is None:
        return None
    try:
        return list(filter(str.strip, path.expanduser().read_text("utf-8-sig").splitlines()))
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path} as UTF-8 text: {error}") from None


@dataclass
class TableOutput:
    """Where a table of results goes. A bad path is refused at once, before the work."""

    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the table as .tsv, .csv, .json, .parquet or .nt."),
    ] = None
    overwrite: options.Overwrite = False
    as_json: options.Json = False

    def __post_init__(self) -> None:
        if self.out is None:
            if self.overwrite:
                raise ArgumentError("--overwrite has no effect without --out.")
            return
        table_format(path := self.out.expanduser())
        if path.is_file():
            from rootward.curation.decisions import refuse_to_lose_decisions

            refuse_to_lose_decisions(path)
        refuse_existing(path, self.overwrite)

    def write(self, table: "pd.DataFrame") -> None:
        if self.out:
            write_table(table, self.out, overwrite=self.overwrite)

    def write_or_print(self, table: "pd.DataFrame") -> None:
        """JSON is printed even if a file is written."""
        self.write(table)
        if self.as_json or not self.out:
            print_table(table, self.as_json)


@dataclass
class Reading:
    """How to read a table."""

    columns: Annotated[
        str | None,
        Option(metavar="H,R,T", help="The head, relation and tail columns, by name or number."),
    ] = None
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether a table has one, where that is unclear."),
    ] = None
    separator: Annotated[
        str | None, Option(metavar="CHAR", help="Between cells, where that is unclear.")
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Of a text file. [default: utf-8]")
    ] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="Of a spreadsheet that has several.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        return given(**{field.name: getattr(self, field.name) for field in fields(Reading)})


@dataclass
class GraphReading(Reading):
    """How to read a graph."""

    names: options.Names = None
    role: Annotated[
        list[str] | None,
        Option(metavar="R=ROLE", help="What a relation means, such as sub_category=is_a."),
    ] = None

    def read(self, source: str | None) -> "rootward.Graph":
        roles: dict[str, list[str]] = {}
        for text in self.role or ():
            relation, equals, role = text.rpartition("=")
            if not equals:
                raise InputError(f"Write --role RELATION=ROLE, such as --role {text}=is_a.")
            roles.setdefault(relation, []).extend(role.split(","))
        return rootward.read_graph(source, names=self.names, roles=roles, **self.keywords())


@dataclass
class AnswerLimits:
    """Which entities may be answers."""

    candidates: Annotated[
        Path | None, Option(metavar="FILE", help="Only these answers, one to a line.")
    ] = None
    prefix: Annotated[
        str | None, Option(metavar="TEXT", help="Only answers whose id starts with this.")
    ] = None
    under: Annotated[
        str | None, Option(metavar="X", help="Only answers in this entity's subtree.")
    ] = None
    along: Annotated[
        list[str] | None,
        Option(metavar="R", help="A relation for subtrees to follow. [default: is-a and part-of]"),
    ] = None

    def keywords(self) -> dict[str, Any]:
        return vars(self) | {"candidates": lines_of(self.candidates), "along": self.along or None}


@dataclass
class FactSelection:
    """Which facts to rank, and among which entities."""

    split: Annotated[
        str | None, Option(metavar="test|valid", help="The held-out facts to rank. [default: test]")
    ] = None
    triples: Annotated[Path | None, Option(metavar="FILE", help="Rank these facts instead.")] = None
    relation: Annotated[
        list[str] | None, Option(metavar="R", help="Rank this relation's facts only. Repeatable.")
    ] = None
    typed: Annotated[
        bool, Option("--typed", help="Rank each answer among the entities of its type.")
    ] = False
    candidates: Annotated[
        Path | None,
        Option(metavar="FILE", help="Rank only these answers, one to a line, among each other."),
    ] = None

    def keywords(self) -> dict[str, Any]:
        changed = {"candidates": lines_of(self.candidates), "relation": self.relation or None}
        return vars(self) | changed


@dataclass
class TrainingOptions:
    """The settings that both `train` and `tune` take."""

    evidence: Annotated[
        str | None,
        Option(
            metavar="embedding|graph|words",
            help="Each adds to the one before. [default: words; with --model, embedding]",
        ),
    ] = None
    encoder: Annotated[
        str | None,
        Option(metavar="NAME", help="A sentence-transformers model, by hub name or folder."),
    ] = None
    seed: Annotated[
        int | None, Option(metavar="N", help="Fixes the split and the weights. [default: 0]")
    ] = None
    device: options.Device = "auto"
    threads: Annotated[int | None, Option(metavar="N", help="[default: one for each core]")] = None
    target_relation: Annotated[
        list[str] | None,
        Option(metavar="R", help="Hold out facts of this relation only. Repeatable."),
    ] = None
    hold_out_size: Annotated[
        float | None,
        Option(metavar="N", help="Facts for each of valid and test, or a share. [default: 0.05]"),
    ] = None
    hold_out_seed: Annotated[int | None, Option(metavar="N", help="[default: --seed]")] = None
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any other setting, as in learning_rate=0.01."),
    ] = None

    def settings(self, **others: Any) -> "rootward.Settings":
        """With the settings that only one command has options for."""
        targets = self.target_relation or []
        target = targets[0] if len(targets) == 1 else targets or None
        values = given(**vars(self) | others | {"target_relation": target})
        for text in values.pop("assignments", ()):
            name, equals, value = text.partition("=")
            if not equals:
                raise SettingsError(f"Write --set NAME=VALUE, not --set {text}.")
            name = name.strip().replace("-", "_")
            if name in values and (name, values[name]) != ("device", "auto"):
                raise SettingsError(f"The setting {name} is given twice. Give it once.")
            values[name] = None if value.lower() == "none" else value
        return rootward.Settings(**values)
