"""Which terms a history allows, and random choices among them."""

from brute_force.design import term
from brute_force.histories import KINDS
from brute_force.twins import TIE_TWINS, TWINS

MEMORIES = [("full", None), ("window", 4), ("interval", (1, 6.5)), ("decay", 2.7)]
COUNTING = [name for name, twin in TIE_TWINS.items() if twin.family in ("count", "triad")]
# These do not depend on which rows there are, nor on the events that they explain.
WITH_ANY_ROWS = [name for name in TIE_TWINS if name not in ("userStat", "event")]
OF_TWO_MODES = [
    *("inertia", "outdegreeSender", "indegreeReceiver", "fourCycle", "psABAB", "psABAY", "psABXB"),
    *("recencyContinue", "recencySendSender", "recencyReceiveReceiver", "rrankSend", "send"),
    *("receive", "same", "difference", "psABXY"),
]

_VARIABLES = {"actors": "age", "dyads": "liking", "event": "mood"}


def applies(effect, directed, extended):
    if effect == "FEtype":
        return extended
    if effect == "fourCycle":
        return True
    return TWINS[effect].histories in ("both", "directed" if directed else "undirected")


def is_of_paths(effect):
    """Those refuse negative sums of weights."""
    return TWINS[effect].family == "triad" or effect == "fourCycle"


def is_signed(history):
    return any(event.weight < 0 for event in history.events)


def effects_and_kinds(effects=TIE_TWINS, kinds=KINDS):
    return [
        (effect, kind)
        for effect in effects
        for kind in kinds
        if applies(effect, KINDS[kind].get("directed", True), KINDS[kind].get("extended", False))
        and not (KINDS[kind].get("weights") == "signed" and is_of_paths(effect))
    ]


def plain_term(effect, **options):
    if variable := _VARIABLES.get(TWINS[effect].family):
        options["variable"] = "party" if effect == "same" else variable
    return term(effect, **options)


def scalings(effect, history):
    if effect == "inertia" and not history.directed:
        return ("none", "std")
    return TWINS[effect].scalings


def scaled_terms(effect, history):
    """The effect under each of its scalings, and its other forms."""
    terms = [plain_term(effect)]
    terms += [plain_term(effect, scaling=scaling) for scaling in scalings(effect, history)[1:]]
    if TWINS[effect].family == "triad":
        terms.append(term(effect, unique=True))
    if effect == "difference":
        terms.append(plain_term(effect, absolute=False))
    return terms


def random_term(rng, effect, history):
    family, options = TWINS[effect].family, {}
    if rng.random() < 0.4 and (scaling := rng.choice(scalings(effect, history))) != "none":
        options["scaling"] = scaling
    if family == "triad" and rng.random() < 0.4:
        options["unique"] = True
    if effect == "difference" and rng.random() < 0.5:
        options["absolute"] = False
    if family in ("count", "triad"):
        if rng.random() < 0.4 and options.get("scaling") != "prop" and not is_signed(history):
            options["transform"] = rng.choice(["log1p", "sqrt", "binary"])
        if rng.random() < 0.4:
            options["memory"], length = rng.choice(MEMORIES)
            options |= {"memory_value": length} if length else {}
    has_past = family in ("count", "triad", "order", "senders", "active")
    if has_past and len(history.types) > 1 and rng.random() < 0.4:
        options["consider_type"] = rng.choice(["separate", "interact"][: 1 + history.extended])
    if rng.random() < 0.1:
        options["name"] = f"my {effect}"
    return plain_term(effect, **options)


def random_model(rng, history, size, among=TIE_TWINS):
    """Distinct terms, and products of two and of three of them."""
    effects = [
        effect
        for effect in among
        if applies(effect, history.directed, history.extended)
        and effect not in ("tie", "spUnique")
        and not (is_signed(history) and is_of_paths(effect))
    ]
    terms = [random_term(rng, effect, history) for effect in rng.sample(effects, size)]
    orders = [2, 2, 3][: rng.randint(1, 3)]
    products = {tuple(sorted(rng.sample(range(size), min(order, size)))) for order in orders}
    return terms, sorted(products, key=lambda positions: (len(positions), positions))
