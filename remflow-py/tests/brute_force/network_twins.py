"""Terms on networks and in the algebra, each with its definition as a function of an `Instant`."""

import itertools
import math

import numpy as np

INF = math.inf


def where_known(age, value):
    return np.where(np.isfinite(age), value, 0)


def bins(x, breaks):
    return [1.0 * (a < x) * (x <= b) * np.isfinite(x) for a, b in itertools.pairwise(breaks)]


def ratio(a, b):
    return np.where(b == 0, 0, a / b)


def positive(a):
    return 1.0 * (a > 0)


def by_sender(values):
    return values[:, None]


def mixing(t, pairs):
    team = t.attribute("team")
    found = [np.outer(team == a, team == b) for a, b in pairs]
    return found if t.study.directed else [it | it.T for it in found]


def within_one(t, network, combine):
    a = t.ties(network)
    return t.paths(a, a, combine)


def either_actor(t):
    ages = t.age().min(axis=1)
    ages = np.minimum(ages, t.age().min(axis=0))
    return np.minimum(ages[:, None], ages)


BOTH = {
    "inertia(network='visits')": lambda t: t.ties("visits"),
    "inertia(network='friends')": lambda t: t.ties("friends"),
    "inertia(network='friends', transform='binary')": lambda t: positive(t.ties("friends")),
    "inertia(network='kin')": lambda t: t.ties("kin"),
    "inertia(network='treaties')": lambda t: t.ties("treaties"),
    "inertia(network='treaties', transform='binary', memory='full')": lambda t: positive(
        t.ties("treaties", ("full", None))
    ),
    "inertia(network='good', transform='log1p')": lambda t: np.log1p(t.ties("good")),
    "inertia(network='rated')": lambda t: t.ties("rated"),
    "inertia(network='lately', scaling='std')": lambda t: t.standardised(t.ties("lately")),
    "inertia(network='fading', transform='log1p')": lambda t: np.log1p(t.ties("fading")),
    "inertia(network='visits', memory='decay', memory_value=2)": lambda t: t.ties(
        "visits", ("decay", 2)
    ),
    "inertia(network='visits', memory='interval', memory_value=c(0, 2, 6, Inf))": lambda t: [
        t.ties("visits", ("interval", it)) for it in ((0, 2), (2, 6), (6, INF))
    ],
    "totaldegreeDyad(unique=TRUE)": lambda t: t.count("totaldegreeDyad", unique=True),
    "totaldegreeDyad(network='friends', unique=TRUE)": lambda t: t.count(
        "totaldegreeDyad", "friends", unique=True
    ),
    "recencyContinue(network='visits')": lambda t: 1 / (t.age("visits") + 1),
    "I(inertia / totaldegreeDyad)": lambda t: ratio(t.ties(), t.count("totaldegreeDyad")),
    "I(sqrt(inertia(network='visits')) * average('age') / 4 - 1)": lambda t: (
        np.sqrt(t.ties("visits")) * np.add.outer(*[t.attribute("age")] * 2) / 8 - 1
    ),
    "I(exp(-inertia) + log(maximum('age'))^1.5, scaling='std')": lambda t: t.standardised(
        np.exp(-t.ties()) + np.log(np.maximum.outer(*[t.attribute("age")] * 2)) ** 1.5
    ),
    "I((inertia(network='lately') >= 2) * abs(min(inertia(network='friends'), 0.2) - 1))": (
        lambda t: (t.ties("lately") >= 2) * abs(np.minimum(t.ties("friends"), 0.2) - 1)
    ),
    "I(log1p(since(inertia)))": lambda t: where_known(t.age(), np.log1p(t.age())),
    "I(exp(-since(inertia(network='visits')) / 2))": lambda t: np.exp(-t.age("visits") / 2),
    "I(min(since(inertia), 3) + (since(inertia) < 2) - (4 <= since(inertia)))": lambda t: (
        where_known(t.age(), np.minimum(t.age(), 3) + (t.age() < 2) - (t.age() >= 4))
    ),
    "I(1 / since(inertia, unit='events'))": lambda t: 1 / t.age(in_events=True),
    "I(1 / (1 + since(totaldegreeDyad)))": lambda t: 1 / (1 + either_actor(t)),
    "bins(since(inertia), breaks=c(0, 2, 6, Inf))": lambda t: bins(t.age(), (0, 2, 6, INF)),
    "bins(since(inertia, unit='events'), c(1, 3, 8))": lambda t: bins(
        t.age(in_events=True), (1, 3, 8)
    ),
    "bins(inertia(network='treaties', memory='full'), c(-Inf, -1, 0, 1))": lambda t: bins(
        t.ties("treaties", ("full", None)), (-INF, -1, 0, 1)
    ),
}

DIRECTED = {
    "reciprocity(network='friends')": lambda t: t.ties("friends").T,
    "inertia(network='visits', scaling='prop')": lambda t: np.where(
        t.count("outdegreeSender", "visits") > 0,
        t.ties("visits") / t.count("outdegreeSender", "visits"),
        1 / 5,
    ),
    "indegreeReceiver(unique=TRUE, network='treaties', memory='full')": lambda t: t.count(
        "indegreeReceiver", "treaties", ("full", None), unique=True
    ),
    "totaldegreeReceiver(network='fading')": lambda t: t.count("totaldegreeReceiver", "fading"),
    "otp(network='visits')": lambda t: t.count("otp", "visits"),
    "isp(network='treaties', unique=TRUE, memory='full')": lambda t: t.count(
        "isp", "treaties", ("full", None), unique=True
    ),
    "otp(network=c('visits', NULL))": lambda t: t.paths(t.ties("visits"), t.ties()),
    "itp(network=c('friends', 'lately'))": lambda t: t.paths(
        t.ties("friends").T, t.ties("lately").T
    ),
    "osp(network=c('kin', 'fading'), combine='product')": lambda t: (
        t.ties("kin") @ t.ties("fading").T
    ),
    "isp(network=c('good', 'kin'), unique=TRUE)": lambda t: (
        positive(t.ties("good")).T @ positive(t.ties("kin"))
    ),
    "otp(network='rated', combine='product')": lambda t: t.ties("rated") @ t.ties("rated"),
    "otp(network='fading', combine='product', transform='log1p')": lambda t: np.log1p(
        t.ties("fading") @ t.ties("fading")
    ),
    "recencyReceiveReceiver(network='visits')": lambda t: 1 / (t.age("visits").min(axis=0) + 1),
    "partnersReceiver('age', direction='in', network='friends')": lambda t: t.partners(
        t.ties("friends").T
    ),
    "I(send('age') * receive('age') / 20)": lambda t: np.outer(*[t.attribute("age")] * 2) / 20,
    "I(since(reciprocity) <= 3)": lambda t: 1.0 * (t.age().T <= 3),
    "receive('team', categorical=TRUE, reference='y')": lambda t: [
        t.attribute("team") == it for it in "xz"
    ],
}

# Ranks of simultaneous rows follow the order of the table, which these definitions leave out.
OFF_A_GRID = {"rrankSend(network='visits')": lambda t: t.rank("visits")}

OF_SENDERS = {
    "outdegreeSender(unique=TRUE)": lambda t: t.count("outdegreeSender", unique=True),
    "indegreeSender(network='visits')": lambda t: t.count("indegreeSender", "visits"),
    "partnersSender('age')": lambda t: by_sender(t.partners(t.ties())),
    "bins(since(outdegreeSender), c(0, 1.5, 4))": lambda t: bins(
        by_sender(t.age().min(axis=1)), (0, 1.5, 4)
    ),
    "I(log1p(since(indegreeSender)))": lambda t: by_sender(
        where_known(t.age().min(axis=0), np.log1p(t.age().min(axis=0)))
    ),
}

UNDIRECTED = {
    "degreeMin(network='visits', unique=TRUE)": lambda t: t.count(
        "degreeMin", "visits", unique=True
    ),
    "sp(network='friends')": lambda t: within_one(t, "friends", np.minimum),
    "sp(network='rated', combine='product')": lambda t: within_one(t, "rated", np.multiply),
    "sp(network=c('visits', NULL))": lambda t: t.paths(t.ties("visits"), t.ties()),
    "mixing('team', reference=c('y', 'x'))": lambda t: mixing(t, ["xx", "xz", "yy", "yz", "zz"]),
}

OF_TIES = {
    "mixing('team')": lambda t: mixing(t, list(itertools.product("xyz", repeat=2))[1:]),
}

OF_CHOICES = {
    "mixing('team', reference='y')": lambda t: mixing(t, list(itertools.product("xyz", "xz"))),
    "send('age'):receive('age')": lambda t: [
        t.attribute("age"),
        np.outer(*[t.attribute("age")] * 2),
    ],
}

# As functions of the age of the active event.
OF_ACTIVE_EVENTS = {
    "sinceStart()": lambda age: [age],
    "I(log1p(sinceStart()))": lambda age: [np.log1p(age)],
    "bins(sinceStart(), c(0, 0.5, 2))": lambda age: bins(age, (0, 0.5, 2)),
}

OFFSET = "offset(log(maximum('age')) - inertia(network='kin'))"


def offset(t):
    return np.log(np.maximum.outer(*[t.attribute("age")] * 2)) - t.ties("kin")


def twins_for(part, *, directed=True, on_grid=False):
    if not directed:
        return BOTH | UNDIRECTED
    of_dyads = BOTH | DIRECTED | ({} if on_grid else OFF_A_GRID)
    if part == "receiver":
        # `std` is taken within each choice there.
        return {text: it for text, it in of_dyads.items() if "std" not in text} | OF_CHOICES
    return OF_SENDERS if part == "sender" else of_dyads | OF_SENDERS | OF_TIES
