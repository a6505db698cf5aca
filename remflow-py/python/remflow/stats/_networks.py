"""Networks: further pasts that effects name in `network=`."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from remflow import _native
from remflow._formula import literal
from remflow._io import advising_on, event_times, labels_of, read_table
from remflow._util import arguments
from remflow.errors import InputError, InputTypeError
from remflow.history._event_history import EventHistory


@dataclass(frozen=True, eq=False)
class Network:
    """What `network` returns. Its table is read by `remstats`."""

    table: Any = field(repr=False)
    with_events: bool
    event_types: list[str]
    weight: float | str | None
    directed: bool | None
    memory: str | None
    memory_value: Any


def network(
    table: Any = None,
    *,
    with_events: bool = False,
    event_type: Any = None,
    weight: float | str | None = None,
    directed: bool | None = None,
    memory: str | None = None,
    memory_value: Any = None,
) -> Network:
    """Describe a past that effects can read in place of the modelled events.

    Give it a name in `remstats(..., networks={"friends": network(...)})`, and write
    `inertia(network="friends")`.

    Args:
        table: A table or a path, with `sender`, `receiver` and optionally `time` and `type`. Each
            row adds its `weight`, by default 1; with a column `value` it sets the tie instead. A
            row counts after its time, and without one from the start. Without a table, the network
            is that of the modelled events.
        with_events: Count the modelled events beside the rows of the table.
        event_type: One type or a list. Only rows and events of these types count.
        weight: A number for all, or the name of a column, in place of the weights. A column of
            the modelled events must be among the `event_attributes` of `remify`.
        directed: If false, each row counts in both directions. By default as in the history.
        memory, memory_value: As in `remstats`, for the effects on this network without their own.
    """
    if memory is None and memory_value is not None:
        raise InputError("memory_value needs the network's own memory=")
    if isinstance(weight, bool) or not isinstance(weight, numbers.Real | str | None):
        raise InputTypeError(
            f"weight must be a number or the name of a column, not {type(weight).__name__}"
        )
    types = [event_type] if isinstance(event_type, str | numbers.Real) else event_type
    if types is not None and not (types := labels_of(types, argument="event_type").texts):
        raise InputError("event_type is empty")
    return Network(
        table,
        arguments.flag(with_events, "with_events"),
        types or [],
        literal(weight, "weight"),
        None if directed is None else arguments.flag(directed, "directed"),
        None if memory is None else arguments.choice(memory, "memory"),
        literal(memory_value, "memory_value"),
    )


def networks_of(given: object) -> dict[str, Network]:
    """From the argument `networks`, in which a table alone stands for its network."""
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(it, str) and it for it in given):
        raise InputTypeError("networks must be a dict by name, such as {'friends': table}")
    if lacking := [name for name, own in given.items() if own is None]:
        raise InputTypeError(
            f"the network {lacking[0]!r} is None; give a table or remflow.network()"
        )
    return {name: it if isinstance(it, Network) else network(it) for name, it in given.items()}


def native_networks(given: object, history: EventHistory | None) -> dict[str, dict[str, Any]]:
    return {
        name: vars(own) | {"table": None if own.table is None else _table(name, own, history)}
        for name, own in networks_of(given).items()
    }


def _table(name: str, own: Network, history: EventHistory | None) -> _native.Covariates:
    """The columns that the core may read, under the names by which it knows them."""
    with advising_on("network"):
        table = read_table(own.table, argument=f"network {name!r}", kind="events")
        table.check_actors(history._native.actors() if history else None)
        by_key = {_native.simplified(table.header_of(it)): it for it in table.names}
        numeric = {"weight": table.role("weight"), "value": by_key.get("value")}
        if isinstance(own.weight, str):
            numeric = {own.weight: table.find(own.weight)}
        sequence = history._settings["sequence"] if history else None
        labelled = {"type": table.role("type")}
        labelled |= {sequence: by_key.get(_native.simplified(sequence))} if sequence else {}
        variables: list[tuple[str, Any]] = [
            *((key, table.numbers(it)) for key, it in numeric.items() if it),
            *((key, table.labels(it)) for key, it in labelled.items() if it),
        ]
        # An empty column of types, as in the `events` of an untyped history, is none.
        variables = [it for it in variables if it[0] != "type" or it[1].values]
        times = event_times(table, [it for it in (numeric | labelled).values() if it])
        ids = [table.labels(str(table.role(role))) for role in ("sender", "receiver")]
    return _native.Covariates.table(ids, times, variables, table)
