"""The command line."""

import codecs
import json
import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from remflow._cli.flag_checks import Source, check_outputs, settings_of
from remflow._cli.flag_messages import Wording
from remflow._cli.flags import SETTINGS, network_of, parsers
from remflow._cli.streams import show, tell, use_utf8
from remflow._io import TableSource, advising_on, read_table
from remflow._io.writing import write_whole
from remflow._render import layouts, markup
from remflow._saving import load
from remflow._util.calls import split_options
from remflow.backends import available_backends
from remflow.errors import InputError, RemflowError
from remflow.estimate import fit_rem
from remflow.estimate._base import ModelFit
from remflow.estimate._forecasts import Forecasting
from remflow.estimate._printing import FORMATS, records
from remflow.forecasting import evaluate, simulate
from remflow.history import audit, remify
from remflow.reporting import _page

_ERROR = 2
_INTERRUPTED = 130
_BROKEN_PIPE = 141

Options = dict[str, Any]
InFlags = Callable[[str], str]


def _taken(options: Options, *names: str) -> Options:
    return {name: options.pop(name) for name in names if name in options}


def _has_formula(options: Options) -> bool:
    return any(name.endswith("effects") for name in options)


def _check_formula(options: Options) -> None:
    if not _has_formula(options):
        raise InputError(
            "a formula is required: --effects, or that of another model; see 'remflow fit --help'"
        )


def _fitted(options: Options) -> ModelFit:
    _check_formula(options)
    fit: ModelFit = fit_rem(**Options({"ordinal": False}, **options))
    return fit


def _is_json(path: str) -> bool:
    with suppress(OSError), open(os.path.expanduser(path), "rb") as file:
        return file.read(64).lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith(b"{")
    return False


def _fitted_or_loaded(options: Options) -> ModelFit:
    if _has_formula(options):
        return _fitted(options)
    if Path(path := options.pop("edgelist")).suffix.lower() != ".json" and not _is_json(path):
        _check_formula(options)
    if options:
        raise InputError(f"{next(iter(options))}= does not apply to a saved fit")
    if not isinstance(fit := load(path), ModelFit):
        raise InputError(f"{path} holds a {type(fit).__name__}, not a fit")
    return fit


def _forecasting(options: Options) -> Forecasting:
    label = options.pop("for_sequence", None)
    fit = _fitted_or_loaded(options)
    return fit if label is None else fit.for_sequence(label)


def _shown(table: pd.DataFrame, format: str) -> str:
    if format == "csv":
        return layouts.csv(table)
    if format == "json":
        return json.dumps(records(table), indent=2, default=str)
    # Times need all their digits.
    cells = markup.cells_of_frame(table.astype({it: str for it in ("time", "end") if it in table}))
    return layouts.LAYOUTS[format]([list(map(layouts.one_line, row)) for row in cells])


def _backends(_: Options) -> str:
    return "\n".join(
        f"{name:<8} {', '.join(entry['devices']) or 'unavailable: ' + entry['reason']}"
        for name, entry in available_backends().items()
    )


def _audit(options: Options, in_flags: InFlags) -> str:
    is_json = options.pop("format") == "json"
    found = audit(remify(**options))
    return json.dumps(found.to_dict(), indent=2) if is_json else in_flags(str(found))


def _fit(options: Options) -> str:
    render, path = FORMATS[options.pop("format")], options.pop("save", None)
    fit = _fitted(options)
    if path is not None:
        fit.save(path)
    return render(fit)


def _evaluate(options: Options) -> str:
    _check_formula(options)
    format, of_history = options.pop("format"), split_options(options, remify)
    # Both calls take the number of threads.
    options = {
        name: it for name, it in options.items() if name not in of_history or name == "ncores"
    }
    return _shown(evaluate(remify(**of_history), **options), format)


def _predict(options: Options) -> str:
    format = options.pop("format")
    own = _taken(options, "events", "top_k", "sender", "size", "at", "blocked_actors")
    return _shown(_forecasting(options).predict(**own), format)


def _simulate(options: Options) -> str:
    format = options.pop("format")
    if ("coef" in options) == ("edgelist" in options):
        raise InputError("give either a FILE or --coef")
    if "coef" in options:
        if {"n_actors", "actors"} <= options.keys():
            raise InputError("give either --actors or --n-actors")
        options |= {"actors": options.pop("n_actors")} if "n_actors" in options else {}
        coef = options.pop("coef")
        return _shown(simulate(options.pop("effects", None), coef, **options), format)
    own = _taken(options, "n_events", "until", "start", "nsim", "draw_coef", "blocked_actors")
    shared = _taken(options, "seed", "ncores")
    options |= shared if _has_formula(options) else {}
    return _shown(_forecasting(options).simulate(**own, **shared), format)


def _write_report(options: Options, in_flags: InFlags) -> None:
    path, title = Path(options.pop("output")), Path(options["edgelist"]).name
    own, shared = _taken(options, "nsim", "holdout"), _taken(options, "seed", "ncores")
    options |= shared if _has_formula(options) else {}
    checks = _page.Checks(dict(options) if _has_formula(options) else None, **own, **shared)
    os.environ["MPLBACKEND"] = "agg"
    with warnings.catch_warnings(record=True) as caught:
        fit = _fitted_or_loaded(options)
        sections = _page.sections(fit, checks, in_flags)
    for it in caught:
        warnings.showwarning(it.message, it.category, it.filename, it.lineno)
    messages = [in_flags(str(it.message)) for it in caught]
    write_whole(path, _page.page(f"Relational event model of {title}", fit, sections, messages))


_COMMANDS = {
    "backends": _backends,
    "fit": _fit,
    "evaluate": _evaluate,
    "predict": _predict,
    "simulate": _simulate,
}


def _as_arguments(options: Options) -> Options:
    check_outputs(options)
    options |= {name: str(value) for name, value in options.items() if isinstance(value, Source)}
    for name in options.keys() & {"columns", "coef", *SETTINGS}:
        options[name] = settings_of(options[name], name)
    if "networks" in options:
        options["networks"] = settings_of(list(map(network_of, options["networks"])), "network")
    if isinstance(options.get("mixture", {}).get("k"), list):
        raise InputError("the command takes one fit, so k must be one number")
    if len(options.get("memory_value", [])) == 1:
        (options["memory_value"],) = options["memory_value"]
    for key in [key for key in options if key.endswith("_option")]:
        if (name := key.removesuffix("_option")) not in options:
            raise InputError(f"--{key} needs --{name}".replace("_", "-"))
        options[name] = TableSource(options[name], **settings_of(options.pop(key), key))
    for name in options.keys() & {"actors", "senders", "receivers"}:
        with advising_on(name):
            table = read_table(options[name], argument=name, kind="actors")
        labels = table.labels(str(table.role("name")))
        if (labels.codes < 0).any():
            raise InputError(
                f"{table.source}, row {table.rows[labels.codes.argmin()]}: the id is missing"
            )
        options[name] = labels.values
    return options


def _run(command: str, options: Options, in_flags: InFlags) -> None:
    if command == "report":
        _write_report(options, in_flags)
    else:
        show(_audit(options, in_flags) if command == "audit" else _COMMANDS[command](options))


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Results go to standard output, and all else to standard error."""
    use_utf8()
    # The parser's own messages are in flags already.
    in_flags: InFlags = str
    with warnings.catch_warnings():
        warnings.simplefilter("default")
        warnings.showwarning = lambda message, *_, **__: tell("warning", in_flags(str(message)))
        try:
            whole, commands = parsers()
            options = vars(whole.parse_args(argv))
            command = options.pop("command")
            in_flags = Wording(commands[command], options)
            _run(command, _as_arguments(options), in_flags)
        except BrokenPipeError:
            # As after `| head`, where the reader has all that it wants.
            return _BROKEN_PIPE
        except RemflowError as error:
            tell("error", in_flags(str(error)))
            return _ERROR
        except MemoryError:
            tell("error", "the data reach the limit of the available memory")
            return _ERROR
        except KeyboardInterrupt:
            return _INTERRUPTED
    return 0
