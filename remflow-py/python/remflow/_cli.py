"""The command line."""

import argparse
import json
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from remflow import _native
from remflow._input import TableSource, advising_on, read_table
from remflow._tables import FORMATS
from remflow.backends import available_backends
from remflow.errors import InputError, RemflowError
from remflow.estimate import fit_rem
from remflow.history import audit, remify

_INPUT_ERROR = 2
_INTERRUPTED = 130
_SETTINGS = {
    "bayes": "nsim=500 nchains=4",
    "penalty": "alpha=0.5; without any, the lasso",
    "mixture": "k=3 random='~ (1 | actor1)'",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see '{self.prog} --help'")


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _role_and_column(text: str) -> tuple[str, str | int]:
    role, separator, column = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form sender=caller")
    return role, int(column) if column.isdecimal() else column


def _reading_option(text: str) -> tuple[str, Any]:
    name, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form encoding=cp1252")
    readers: dict[str, Callable[[str], Any]] = {
        "columns": lambda text: dict(map(_role_and_column, text.split(","))),
        "dayfirst": lambda text: {"true": True, "false": False}.get(text.lower(), text),
        "na_values": lambda text: text.split(",") if text else [],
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


def _add_table(add: Any, flag: str, about: str) -> None:
    add(flag, metavar="FILE", help=about)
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
    add("--decimal", help="the decimal mark")
    add("--sheet", help="the name of a workbook's sheet")
    add(
        "--columns",
        nargs="+",
        type=_role_and_column,
        metavar="ROLE=COLUMN",
        help="such as sender=caller",
    )
    add("--dayfirst", action=argparse.BooleanOptionalAction, help="read 03/04/2021 as 3 April")
    add("--time-format", metavar="FORMAT", help="strftime codes")
    add("--na-values", nargs="*", metavar="TEXT", help="ids that mean 'missing'")


def _add_history_flags(add: Any) -> None:
    add("--ordinal", action="store_true", default=False, help="use only the order of the times")
    add("--directed", action=argparse.BooleanOptionalAction, help="true by default")
    add("--undirected", dest="directed", action="store_false", help="the same as --no-directed")
    add("--model", help="tie or actor")
    add("--duration", action="store_true", help="model the ends too: column end or duration")
    add("--dur-directed-end", action="store_true", help="tell i -> j from j -> i among the ends")
    add("--dur-type-exclusive", action="store_true", help="let an active event block all types")
    _add_table(add, "--actors", "a table whose column 'name' lists the actors at risk")
    add("--riskset", help="full, active, active_saturated or manual")
    _add_table(add, "--manual-riskset", "a table of actor1, actor2 and optionally type")
    add("--extend-riskset-by-type", action="store_true", help="give each type rows of its own")
    add("--event-type", metavar="COLUMN")
    add("--event-weight", metavar="COLUMN")
    add("--event-attributes", nargs="+", metavar="COLUMN", help="columns for the effect event()")
    add("--origin", type=_number_or_text, help="where the clock starts")
    add("--time-units", metavar="UNIT", help="secs, mins, hours, days, weeks, months or years")
    add("--aggregate-time", type=int, metavar="K", help="keep every k-th distinct time")


def _add_statistics_flags(add: Any) -> None:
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
        help="such as 60 or 36h",
    )
    add("--first", type=int, help="the first time point to score; by default 2")
    add("--last", type=int, help="the last time point to score")
    _add_table(add, "--attr-actors", "attributes of actors")
    _add_table(add, "--attr-dyads", "attributes of dyads")
    add("--sampling", action="store_true", help="keep only a sample of each risk set")
    add("--samp-num", type=int, metavar="ROWS", help="the size of the sample; by default 10")
    add("--seed", type=int, help="fixes the sample and all that an estimator draws")
    add("--display-progress", action="store_true", help="show progress at once")


def _add_estimation_flags(add: Any) -> None:
    add("--backend", help="auto, cpu, ndarray, cuda or cuda:N")
    add("--riskset-chunk-size", type=int, metavar="ROWS", help="the most rows on a GPU at a time")
    add("--evaluator", help="auto, incremental, sweep or dense")
    add("--ties", help="auto, exact, breslow or efron")
    add("--ncores", type=int, help="the number of threads; by default all cores")
    add("--max-iterations", type=int, metavar="STEPS")
    add("--approach", help="frequentist or Bayesian")
    add("--random", metavar="FORMULA", help="random effects, such as '~ (1 | actor1)'")
    for name, example in _SETTINGS.items():
        add(f"--{name}", nargs="*", type=_setting, metavar="NAME=VALUE", help=f"such as {example}")
    add("--waic", dest="WAIC", action="store_true", help="also compute WAIC")
    add("--nsim-waic", dest="nsimWAIC", type=int, metavar="DRAWS", help="by default 100")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="remflow", description="Relational event models.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"remflow {_native.VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    about = "list the backends and their devices"
    commands.add_parser("backends", help=about, description=about).set_defaults(run=_backends)
    check = _command_on_events(commands, "audit", "report what to check before modelling", "")
    check.set_defaults(run=_audit)
    check.add_argument("--format", choices=["text", "json"], default="text")
    fit = _command_on_events(commands, "fit", "fit a model and print it", "--effects FORMULA ")
    fit.set_defaults(run=_fit)
    fit.add_argument(
        "--effects", metavar="FORMULA", help="of a tie model, such as '~ inertia() + otp()'"
    )
    fit.add_argument("--format", choices=list(FORMATS), default="text")
    _add_statistics_flags(fit.add_argument_group("statistics").add_argument)
    _add_estimation_flags(fit.add_argument_group("estimation").add_argument)
    return parser


def _command_on_events(commands: Any, name: str, about: str, needed: str) -> Any:
    command = commands.add_parser(
        name,
        help=about,
        description=about,
        usage=f"%(prog)s FILE {needed}[options]",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    command.add_argument("edgelist", metavar="FILE", help="events, as CSV, Parquet or xlsx")
    _add_reading_flags(command.add_argument_group("reading the file").add_argument)
    _add_history_flags(command.add_argument_group("history").add_argument)
    return command


def _backends(_: dict[str, Any]) -> str:
    return "\n".join(
        f"{name:<8} {', '.join(entry['devices']) or 'unavailable: ' + entry['reason']}"
        for name, entry in available_backends().items()
    )


def _fit(options: dict[str, Any]) -> str:
    render = FORMATS[options.pop("format")]
    if not any(name.endswith("effects") for name in options):
        raise InputError(
            "a formula is required: --effects, or that of another model; see 'remflow fit --help'"
        )
    options |= {name: dict(options[name]) for name in _SETTINGS if name in options}
    if isinstance(options.get("mixture", {}).get("k"), list):
        raise InputError("the command prints one fit, so k must be one number")
    return render(fit_rem(**_with_tables(options)))


def _audit(options: dict[str, Any]) -> str:
    is_json = options.pop("format") == "json"
    found = audit(remify(**_with_tables(options)))
    return json.dumps(found.to_dict(), indent=2) if is_json else str(found)


def _with_tables(options: dict[str, Any]) -> dict[str, Any]:
    if "columns" in options:
        options["columns"] = dict(options["columns"])
    for key in [key for key in options if key.endswith("_option")]:
        if (name := key.removesuffix("_option")) not in options:
            raise InputError(f"--{key} needs --{name}".replace("_", "-"))
        options[name] = TableSource(options[name], **dict(options.pop(key)))
    if "actors" in options:
        with advising_on("actors"):
            table = read_table(options["actors"], argument="actors", kind="actors")
        labels = table.labels(str(table.role("name")))
        if (labels.codes < 0).any():
            raise InputError(
                f"{table.source}, row {table.rows[labels.codes.argmin()]}: the id is missing"
            )
        options["actors"] = labels.values
    return options


def _tell(kind: str, message: object) -> None:
    print(f"remflow: {kind}: {' '.join(str(message).splitlines())}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Results go to standard output, and all else to standard error."""
    with warnings.catch_warnings():
        warnings.simplefilter("default")
        warnings.showwarning = lambda message, *_, **__: _tell("warning", message)
        try:
            options = vars(_parser().parse_args(argv))
            print(options.pop("run")(options))
        except RemflowError as error:
            _tell("error", error)
            return _INPUT_ERROR
        except MemoryError:
            _tell("error", "the data reach the limit of the available memory")
            return _INPUT_ERROR
        except KeyboardInterrupt:
            return _INTERRUPTED
    return 0
