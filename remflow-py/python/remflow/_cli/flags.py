"""The commands and the flags of the command line."""

import argparse
import inspect
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from remflow import _native
from remflow._cli.flag_checks import Once, Switch, settings_of, source_of
from remflow._cli.streams import show
from remflow._io import TableSource
from remflow._render.layouts import LAYOUTS
from remflow.errors import InputError
from remflow.estimate._printing import FORMATS
from remflow.stats import Network, network

_ON_EVENTS = "FILE --effects FORMULA"
_ON_A_FIT = "(FIT.json | FILE --effects FORMULA)"

READING = "reading the file"

SETTINGS = {
    "bayes": "nsim=500 nchains=4",
    "penalty": "alpha=0.5; without any, the lasso",
    "mixture": "k=3 random='~ (1 | actor1)'",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see '{self.prog} --help'")

    def _print_message(self, message: str, file: Any = None) -> None:
        # argparse ignores a failure to write the help or the version.
        show(message.removesuffix("\n"))


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _role_and_column(text: str) -> tuple[str, str | int | None]:
    role, separator, column = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form sender=caller")
    return role, int(column) if column.isdecimal() else column or None


def _quote(text: str) -> str | None:
    return None if text.lower() == "none" else text


def _reading_option(text: str) -> tuple[str, Any]:
    name, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form encoding=cp1252")
    readers: dict[str, Callable[[str], Any]] = {
        "columns": lambda text: dict(map(_role_and_column, text.split(","))),
        "dayfirst": lambda text: {"true": True, "false": False}.get(text.lower(), text),
        "na_values": lambda text: text.split(",") if text else [],
        "quote": _quote,
    }
    name = name.replace("-", "_")
    return name, readers.get(name, str)(value)


def _setting(text: str) -> tuple[str, Any]:
    name, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form alpha=0.5")
    try:
        return name, json.loads(value)
    except (ValueError, RecursionError):
        return name, value


def network_of(words: Sequence[str]) -> tuple[str, Network]:
    """From the words after --network. Options that are not a network's say how to read its file."""
    (name, *words), own, reading = words, [], []
    path = words.pop(0) if words and not re.match(r"[a-z_-]+=", words[0]) else None
    for word in words:
        if "=" not in word:
            raise InputError(f"--network {name}: {word!r} is not of the form directed=false")
        key, value = _setting(word)
        if (key := key.replace("-", "_")) in inspect.signature(network).parameters:
            own.append((key, value))
        else:
            reading.append(_reading_option(word))
    source = TableSource(path and str(path), **settings_of(reading, "network"))
    if path is None and reading:
        raise InputError(f"--network {name}: {reading[0][0]} needs a file")
    return str(name), network(path and source, **settings_of(own, "network"))


def _add_table(add: Any, flag: str, about: str) -> None:
    add(flag, type=source_of, metavar="FILE", help=about)
    add(
        f"{flag}-option",
        action="append",
        type=_reading_option,
        metavar="NAME=VALUE",
        help="how to read it, such as encoding=cp1252",
    )


def _add_reading_flags(add: Any) -> None:
    add("--encoding", help="such as cp1252; by default UTF-8")
    add("--sep", help="the separator of cells")
    add("--quote", type=_quote, help='the mark around a cell, by default "; or none')
    add("--decimal", help="the decimal mark")
    add("--sheet", help="the name of a workbook's sheet")
    add(
        "--columns",
        nargs="+",
        type=_role_and_column,
        metavar="ROLE=COLUMN",
        help="such as sender=caller; time= says that there is no such column",
    )
    add("--dayfirst", action=Switch, help="read 03/04/2021 as 3 April")
    add("--time-format", metavar="FORMAT", help="strftime codes, epoch_s, ..., excel or number")
    add("--na-values", nargs="*", metavar="TEXT", help="ids that mean 'missing'")


def _add_history_flags(add: Any) -> None:
    add("--ordinal", action="store_true", help="use only the order of the times")
    add("--directed", action=Switch, help="true by default")
    add("--undirected", dest="directed", action=Once, nargs=0, const=False, help="as --no-directed")
    add("--model", help="tie, actor, coordination or hyper")
    add("--event", metavar="COLUMN", help="says which rows are one event with a set of actors")
    add("--receiver-sep", metavar="MARK", help="stands between the receivers or members in a cell")
    add("--duration", action="store_true", help="model the ends too: column end or duration")
    add("--dur-directed-end", action="store_true", help="tell i -> j from j -> i among the ends")
    add("--dur-type-exclusive", action="store_true", help="let an active event block all types")
    add("--overlap", action=Switch, help="let an active dyad start again")
    _add_table(add, "--actors", "a table whose column 'name' lists the actors at risk")
    add("--two-mode", action="store_true", help="senders and receivers are separate sets")
    _add_table(add, "--senders", "in a two-mode history, a table like that of --actors")
    _add_table(add, "--receivers", "the same for the receivers")
    _add_table(add, "--presence", "a table of name, enter and exit; or first_event")
    add("--sequence", metavar="COLUMN", help="splits the events into independent histories")
    add("--riskset", help="full, active, active_saturated or manual")
    _add_table(
        add, "--manual-riskset", "a table of actor1, actor2 and optionally type, enter, exit"
    )
    add("--repeats", action=Switch, help="whether a dyad stays at risk after its event")
    add("--extend-riskset-by-type", action="store_true", help="give each type rows of its own")
    add("--event-type", metavar="COLUMN")
    add("--event-weight", metavar="COLUMN")
    add("--event-attributes", nargs="+", metavar="COLUMN", help="columns for the effect event()")
    add("--origin", type=_number_or_text, help="when observation began")
    add("--end", type=_number_or_text, help="when observation ended")
    _add_table(add, "--pauses", "a table of start and end: when nobody is at risk")
    add("--resolution", type=_number_or_text, metavar="STEP", help="to which times are rounded")
    add("--time-units", metavar="UNIT", help="secs, mins, hours, days, weeks, months or years")
    add("--convention", help="continuous, or remstats to replicate results of R's remverse")
    add("--aggregate-time", type=int, metavar="K", help="keep every k-th distinct time")


def _add_statistics_flags(add: Any) -> None:
    add("--effects", metavar="FORMULA", help="of ties or sets, such as '~ inertia() + otp()'")
    add("--sender-effects", metavar="FORMULA", help="in an actor model, on who sends")
    add("--receiver-effects", metavar="FORMULA", help="in an actor model, on who is chosen")
    add("--start-effects", metavar="FORMULA", help="with --duration, on which dyad starts")
    add("--end-effects", metavar="FORMULA", help="with --duration, on which event ends")
    add("--psi-start", type=float, metavar="POWER", help="of an event's length, in start effects")
    add("--psi-end", type=float, metavar="POWER", help="the same in end effects")
    add("--memory", help="full, window, decay or interval")
    add(
        "--memory-value",
        nargs="+",
        type=_number_or_text,
        metavar="LENGTH",
        help="such as 60, 36h, '50 events' or estimate",
    )
    add("--first", type=int, help="the first time point to score; by default 2")
    add("--last", type=int, help="the last time point to score")
    _add_table(add, "--attr-actors", "attributes of actors")
    _add_table(add, "--attr-dyads", "attributes of dyads")
    _add_table(add, "--attr-clock", "a table of times and values, for the effect clock()")
    add(
        "--network",
        dest="networks",
        action="append",
        nargs="+",
        type=source_of,
        metavar=("NAME", "FILE|OPTION=VALUE"),
        help="a further past for network= in effects, such as: friends friends.csv directed=false",
    )
    add("--missing", help="for a missing attribute: error, mean or absent")
    add("--sampling", action="store_true", help="keep only a sample of each risk set")
    add(
        "--uniform-sampling",
        dest="sampling",
        action="store_const",
        const="uniform",
        help="the same with uniform draws",
    )
    add("--samp-num", type=int, metavar="DRAWS", help="by default 100, or 10 if uniform")
    add("--seed", type=int, help="fixes the sample and all else that is drawn")
    add("--display-progress", action="store_true", help="show progress at once")


def _add_estimation_flags(add: Any) -> None:
    add("--backend", help="auto, cpu, ndarray, cuda or cuda:N")
    add("--riskset-chunk-size", type=int, metavar="ROWS", help="the most rows on a GPU at a time")
    add("--evaluator", help="auto, incremental, sweep or dense")
    add("--ties", help="auto, exact, breslow or efron")
    add("--ncores", type=int, help="the number of threads; by default all cores")
    add("--max-iterations", type=int, metavar="STEPS")
    clusters = "time, sender, receiver, dyad, actor or sequence; or sender receiver"
    add("--cluster", nargs="+", help=clusters)
    add("--approach", help="frequentist or Bayesian")
    add("--fixed", metavar="GROUPS", help="fixed effects, such as 'sender + receiver'")
    add("--random", metavar="FORMULA", help="random effects, such as '~ (1 | actor1)'")
    for name, example in SETTINGS.items():
        add(f"--{name}", nargs="*", type=_setting, metavar="NAME=VALUE", help=f"such as {example}")
    add("--waic", dest="WAIC", action="store_true", help="also compute WAIC")
    add("--nsim-waic", dest="nsimWAIC", type=int, metavar="DRAWS", help="by default 100")


def _add_simulation_flags(add: Any) -> None:
    add("--for-sequence", metavar="LABEL", help="which one, if the fit has several")
    add("--n-events", type=int, metavar="COUNT", help="the events of each run")
    add("--until", type=_number_or_text, metavar="TIME", help="the latest time")
    add("--start", help="end, to continue the history, or empty")
    add("--nsim", type=int, metavar="RUNS")
    add("--draw-coef", action="store_true", help="draw the coefficients of each run")
    add("--coef", nargs="+", type=_setting, metavar="NAME=VALUE", help="in place of FILE")
    add("--n-actors", type=int, metavar="COUNT", help="with --coef, in place of --actors")
    add("--sizes", type=int, nargs="+", metavar="COUNT", help="with --coef, those of the sets")


def parsers() -> tuple[argparse.ArgumentParser, Mapping[str, argparse.ArgumentParser]]:
    """That of the whole line, and that of each command."""
    whole = _Parser(prog="remflow", description="Relational event models.", allow_abbrev=False)
    whole.add_argument("--version", action="version", version=f"remflow {_native.VERSION}")
    commands = whole.add_subparsers(required=True, metavar="COMMAND", dest="command")
    about, tables = "list the backends and their devices", ["csv", "json", *LAYOUTS]
    commands.add_parser("backends", help=about, description=about)
    add = _command(commands, "audit", "report what to check before modelling", "FILE")
    add("--format", choices=["text", "json"], default="text")

    add = _command(commands, "fit", "fit a model and print it", _ON_EVENTS)
    add("--format", choices=list(FORMATS), default="text")
    add("--save", metavar="FILE", help="also write the fit, for predict, simulate and report")

    add = _command(commands, "evaluate", "score held-out events against baselines", _ON_EVENTS)
    add("--format", choices=tables, default="text")
    add("--holdout", type=float, metavar="SHARE", help="of the time points; by default 0.2")
    add("--given", help="with sender, an event is ranked among the rows of its own sender")
    add("--folds", type=int, metavar="COUNT", help="blocks, with a new fit before each")
    add("--k", type=int, nargs="+", metavar="RANK", help="for recall; by default 1 10 100")

    add = _command(commands, "predict", "list the likeliest next events", _ON_A_FIT)
    add("--format", choices=tables, default="text")
    add("--for-sequence", metavar="LABEL", help="which one, if the fit has several")
    add("--top-k", type=int, metavar="COUNT", help="by default 10")
    add("--sender", metavar="ACTOR", help="condition on this sender")
    add("--size", type=int, metavar="COUNT", help="of the sets; by default the commonest")
    add("--at", type=_number_or_text, metavar="TIME", help="by default one median gap on")
    _add_table(add, "--events", "further events after the fitted ones")
    add("--blocked-actors", nargs="+", metavar="ACTOR", help="who take no part")

    add = _command(commands, "simulate", "draw events from a model", _ON_A_FIT)
    add("--format", choices=tables, default="csv")
    _add_simulation_flags(add)
    add("--blocked-actors", nargs="+", metavar="ACTOR", help="who take no part")

    add = _command(commands, "report", "write one HTML page about a fit", _ON_A_FIT + " -o FILE")
    add("-o", "--output", metavar="FILE", required=True)
    add("--nsim", type=int, metavar="RUNS", help="for goodness of fit; by default 100, 0 for none")
    add("--holdout", type=float, metavar="SHARE", help="to score; by default 0.2, 0 for none")
    return whole, commands.choices


def _command(commands: Any, name: str, about: str, usage: str) -> Any:
    command = commands.add_parser(
        name,
        help=about,
        description=about,
        usage=f"%(prog)s {usage} [options]",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    command.register("action", None, Once)
    source = "events, as CSV, Parquet or xlsx" + "; or a saved fit" * ("FIT" in usage)
    command.add_argument(
        "edgelist",
        type=source_of,
        metavar="FILE",
        help=source,
        nargs="?" if name == "simulate" else None,
    )
    _add_reading_flags(command.add_argument_group(READING).add_argument)
    _add_history_flags(command.add_argument_group("history").add_argument)
    if "--effects" in usage:
        _add_statistics_flags(command.add_argument_group("statistics").add_argument)
        _add_estimation_flags(command.add_argument_group("estimation").add_argument)
    return command.add_argument
