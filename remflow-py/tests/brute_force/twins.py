"""Each effect by its definition: a function of the past, the row (i, j) and the options."""

from collections import namedtuple

# `histories` is "directed", "undirected", "both" or "two-mode".
Twin = namedtuple("Twin", "value family histories scalings")

NONE, STD, PROP = ("none",), ("none", "std"), ("none", "std", "prop")


def _share_of_own(past, count, own, options):
    if options.get("scaling") != "prop":
        return count
    return count / own if own else past.number(1) / (len(past.actors) - 1)


def _inertia(past, i, j, options):
    return _share_of_own(past, past.weight(i, j), past.out(i), options)


def _reciprocity(past, i, j, options):
    return _share_of_own(past, past.weight(j, i), past.into(i), options)


def _degree(count, histories="directed", totals=1, scalings=PROP):
    def value(past, i, j, options):
        if options.get("scaling") != "prop":
            return count(past, i, j)
        if past.m == 0:
            return past.number(1) / len(past.actors)
        return count(past, i, j) / (totals * past.total) if past.total else 0

    return Twin(value, "count", histories, scalings)


def _triad(legs, histories="directed", always_unique=False):
    def value(past, i, j, options):
        is_unique, total = always_unique or options.get("unique"), 0
        for h in past.actors:
            if h != i and h != j:
                first, second = legs(i, j, h)
                weaker = min(past.weight(*first), past.weight(*second))
                total += int(weaker > 0) if is_unique else weaker
        return total

    return Twin(value, "count" if always_unique else "triad", histories, STD)


def _four_cycle(past, i, j, _):
    count = past.history.senders
    return sum(
        min(past.weight(i, k), past.weight(h, k), past.weight(h, j))
        for h in past.actors[:count]
        for k in past.actors[count:]
        if h != i and k != j
    )


def _clock(past, _i, _j, options):
    return [value for time, value in options["changes"] if time <= past.now][-1]


def _shift(pattern, undirected_shared=None):
    def value(past, i, j, _):
        if pattern == "XX" and past.history.model == "actor" and past.m == 0:
            return 1
        for a, b in past.latest:
            roles = {a: "A", b: "B"}
            if past.directed and roles.get(i, "X") + roles.get(j, "X") == pattern:
                return 1
            if not past.directed and len({a, b} & {i, j}) == undirected_shared:
                return 1
        return 0

    return Twin(value, "order", "both" if undirected_shared else "directed", NONE)


def _recency(matches, histories="directed"):
    def value(past, i, j, _):
        times = [event.time for event in past.events if matches(past, event, i, j)]
        return 1 / (past.now - max(times) + 1) if times else 0

    return Twin(value, "order", histories, NONE)


def _rank(own_side, other_side):
    def value(past, i, j, _):
        partners = []
        for event in reversed(past.events):
            if getattr(event, own_side) == i and getattr(event, other_side) not in partners:
                partners.append(getattr(event, other_side))
        return 1 / (partners.index(j) + 1) if j in partners else 0

    return Twin(value, "order", "directed", NONE)


def _of_attributes(combine, histories="both", scalings=STD):
    def value(past, i, j, options):
        return combine(*(past.attribute(actor, options["variable"]) for actor in (i, j)), options)

    return Twin(value, "actors", histories, scalings)


def _difference(x, y, options):
    return abs(x - y) if options.get("absolute", True) else x - y


def _dyad(past, i, j, _):
    records = [
        record
        for record in past.history.dyad_records
        if record.time <= past.now and past.is_dyad(record.actor1, record.actor2, i, j)
    ]
    return max(records, key=lambda record: record.time).liking if records else 0


def _event(past, *_):
    moods = [event.mood for event in past.history.events if event.time == past.now]
    return sum(moods) / len(moods)


def _user_column(history, m, rows):
    return {"": history.user_values[m]}


def _type_columns(history, m, rows):
    return {f"_{kind}": [int(row.type == kind) for row in rows] for kind in history.types[1:]}


def _of_sender(holds):
    return Twin(lambda past, i, *_: int(holds(past.latest, i)), "senders", "directed", NONE)


def _active(value, histories="directed"):
    return Twin(lambda past, i, j, _: value(past, i, j), "active", histories, STD)


def _active_triad(legs, histories="directed"):
    return _triad(legs, histories, always_unique=True)._replace(family="active")


TIE_TWINS = {
    "inertia": Twin(_inertia, "count", "both", PROP),
    "reciprocity": Twin(_reciprocity, "count", "directed", PROP),
    "indegreeSender": _degree(lambda past, i, j: past.into(i)),
    "indegreeReceiver": _degree(lambda past, i, j: past.into(j)),
    "outdegreeSender": _degree(lambda past, i, j: past.out(i)),
    "outdegreeReceiver": _degree(lambda past, i, j: past.out(j)),
    "totaldegreeSender": _degree(lambda past, i, j: past.degree(i), totals=2),
    "totaldegreeReceiver": _degree(lambda past, i, j: past.degree(j), totals=2),
    "totaldegreeDyad": _degree(lambda past, i, j: past.degree(i) + past.degree(j), "both", 2),
    "degreeMin": _degree(lambda past, i, j: min(past.degree(i), past.degree(j)), "undirected"),
    "degreeMax": _degree(lambda past, i, j: max(past.degree(i), past.degree(j)), "undirected"),
    "degreeDiff": _degree(
        lambda past, i, j: abs(past.degree(i) - past.degree(j)), "undirected", scalings=STD
    ),
    "otp": _triad(lambda i, j, h: ((i, h), (h, j))),
    "itp": _triad(lambda i, j, h: ((j, h), (h, i))),
    "osp": _triad(lambda i, j, h: ((i, h), (j, h))),
    "isp": _triad(lambda i, j, h: ((h, i), (h, j))),
    "sp": _triad(lambda i, j, h: ((i, h), (j, h)), "undirected"),
    "spUnique": _triad(lambda i, j, h: ((i, h), (j, h)), "undirected", always_unique=True),
    "psABAB": _shift("AB", undirected_shared=2),
    "psABBA": _shift("BA"),
    "psABAY": _shift("AX", undirected_shared=1),
    "psABBY": _shift("BX"),
    "psABXA": _shift("XA"),
    "psABXB": _shift("XB"),
    "psABXY": _shift("XX"),
    "recencyContinue": _recency(
        lambda past, e, i, j: past.is_dyad(e.sender, e.receiver, i, j), "both"
    ),
    "recencySendSender": _recency(lambda past, e, i, j: e.sender == i),
    "recencySendReceiver": _recency(lambda past, e, i, j: e.sender == j),
    "recencyReceiveSender": _recency(lambda past, e, i, j: e.receiver == i),
    "recencyReceiveReceiver": _recency(lambda past, e, i, j: e.receiver == j),
    "rrankSend": _rank("sender", "receiver"),
    "rrankReceive": _rank("receiver", "sender"),
    "send": _of_attributes(lambda x, y, _: x, "directed"),
    "receive": _of_attributes(lambda x, y, _: y, "directed"),
    "same": _of_attributes(lambda x, y, _: int(x == y), scalings=NONE),
    "difference": _of_attributes(_difference),
    "average": _of_attributes(lambda x, y, _: (x + y) / 2),
    "minimum": _of_attributes(lambda x, y, _: min(x, y)),
    "maximum": _of_attributes(lambda x, y, _: max(x, y)),
    "dyad": Twin(_dyad, "dyads", "both", STD),
    "tie": Twin(_dyad, "dyads", "both", STD),
    "event": Twin(_event, "event", "both", NONE),
    # These two depend on more than (i, j), so they give whole columns, by suffix.
    "userStat": Twin(_user_column, "columns", "both", NONE),
    "FEtype": Twin(_type_columns, "columns", "both", NONE),
}

TWINS = TIE_TWINS | {
    "fourCycle": Twin(_four_cycle, "count", "two-mode", STD),
    "clock": Twin(_clock, "clock", "both", NONE),
    "psABA": _of_sender(lambda latest, i: any(a == i for a, _ in latest)),
    "psABB": _of_sender(lambda latest, i: any(b == i for _, b in latest)),
    "psABX": _of_sender(lambda latest, i: not any(i in event for event in latest)),
    "activeTie": _active(lambda past, i, j: int(past.weight(i, j) > 0), "both"),
    "activeReciprocalTie": _active(lambda past, i, j: int(past.weight(j, i) > 0)),
    "activeOutdegreeSender": _active(lambda past, i, j: past.out(i)),
    "activeIndegreeReceiver": _active(lambda past, i, j: past.into(j)),
    "activeTotaldegreeSender": _active(lambda past, i, j: past.degree(i)),
    "activeTotaldegreeReceiver": _active(lambda past, i, j: past.degree(j)),
    "activeTotaldegreeDyad": _active(lambda past, i, j: past.degree(i) + past.degree(j)),
    "activeDegreeMin": _active(lambda past, i, j: min(map(past.degree, (i, j))), "undirected"),
    "activeDegreeMax": _active(lambda past, i, j: max(map(past.degree, (i, j))), "undirected"),
    "activeDegreeDyad": _active(lambda past, i, j: past.degree(i) + past.degree(j), "undirected"),
    "activeSharedPartners_otp": _active_triad(lambda i, j, h: ((i, h), (h, j))),
    "activeSharedPartners_itp": _active_triad(lambda i, j, h: ((j, h), (h, i))),
    "activeSharedPartners_osp": _active_triad(lambda i, j, h: ((i, h), (j, h))),
    "activeSharedPartners_isp": _active_triad(lambda i, j, h: ((h, i), (h, j))),
    "activeSharedPartners": _active_triad(lambda i, j, h: ((i, h), (j, h)), "undirected"),
}
