# Made from the registry of effects by tools/generate.py.

from collections.abc import Sequence
from typing import Any

from remflow._formula import Effect

__all__ = [
    "FEtype",
    "I",
    "activeDegreeDyad",
    "activeDegreeMax",
    "activeDegreeMin",
    "activeIndegreeReceiver",
    "activeOutdegreeSender",
    "activeReciprocalTie",
    "activeSharedPartners",
    "activeSharedPartners_isp",
    "activeSharedPartners_itp",
    "activeSharedPartners_osp",
    "activeSharedPartners_otp",
    "activeTie",
    "activeTotaldegreeDyad",
    "activeTotaldegreeReceiver",
    "activeTotaldegreeSender",
    "average",
    "bins",
    "clock",
    "closure",
    "degreeDiff",
    "degreeMax",
    "degreeMin",
    "difference",
    "dyad",
    "event",
    "exactRepetition",
    "fourCycle",
    "gwRepetition",
    "indegreeReceiver",
    "indegreeSender",
    "inertia",
    "isp",
    "itp",
    "maximum",
    "minimum",
    "mixing",
    "offset",
    "osp",
    "otp",
    "outdegreeReceiver",
    "outdegreeSender",
    "partnersReceiver",
    "partnersSender",
    "psABA",
    "psABAB",
    "psABAY",
    "psABB",
    "psABBA",
    "psABBY",
    "psABX",
    "psABXA",
    "psABXB",
    "psABXY",
    "receive",
    "receiverInteraction",
    "recencyContinue",
    "recencyReceiveReceiver",
    "recencyReceiveSender",
    "recencySendReceiver",
    "recencySendSender",
    "reciprocity",
    "rrankReceive",
    "rrankSend",
    "s",
    "same",
    "send",
    "since",
    "sinceStart",
    "sp",
    "spUnique",
    "spread",
    "subsetRepetition",
    "tie",
    "totaldegreeDyad",
    "totaldegreeReceiver",
    "totaldegreeSender",
    "tv",
    "unorderedRepetition",
    "userStat",
]

def inertia(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def reciprocity(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def indegreeSender(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    unique: bool = False,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def indegreeReceiver(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    unique: bool = False,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def outdegreeSender(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    unique: bool = False,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def outdegreeReceiver(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    unique: bool = False,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def totaldegreeSender(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    unique: bool = False,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def totaldegreeReceiver(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    unique: bool = False,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def totaldegreeDyad(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    unique: bool = False,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def degreeMin(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    unique: bool = False,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def degreeMax(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    unique: bool = False,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def degreeDiff(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    unique: bool = False,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def otp(
    unique: bool = False,
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    combine: str = "min",
    network: str | Sequence[str | None] | None = None,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def itp(
    unique: bool = False,
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    combine: str = "min",
    network: str | Sequence[str | None] | None = None,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def osp(
    unique: bool = False,
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    combine: str = "min",
    network: str | Sequence[str | None] | None = None,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def isp(
    unique: bool = False,
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    combine: str = "min",
    network: str | Sequence[str | None] | None = None,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def sp(
    unique: bool = False,
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    combine: str = "min",
    network: str | Sequence[str | None] | None = None,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def spUnique(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def fourCycle(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    combine: str = "min",
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def partnersSender(
    variable: str | None = None,
    attr_actors: Any = None,
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    direction: str = "out",
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def partnersReceiver(
    variable: str | None = None,
    attr_actors: Any = None,
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    direction: str = "out",
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def psABAB(
    consider_type: str | bool = "ignore",
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def psABBA(
    consider_type: str | bool = "ignore",
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def psABAY(
    consider_type: str | bool = "ignore",
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def psABBY(
    consider_type: str | bool = "ignore",
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def psABXA(
    consider_type: str | bool = "ignore",
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def psABXB(
    consider_type: str | bool = "ignore",
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def psABXY(
    consider_type: str | bool = "ignore",
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def psABA(
    consider_type: str | bool = "ignore",
    *,
    name: str | None = None,
) -> Effect: ...
def psABB(
    consider_type: str | bool = "ignore",
    *,
    name: str | None = None,
) -> Effect: ...
def psABX(
    consider_type: str | bool = "ignore",
    *,
    name: str | None = None,
) -> Effect: ...
def recencyContinue(
    consider_type: str | bool = "ignore",
    *,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def recencySendSender(
    consider_type: str | bool = "ignore",
    *,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def recencySendReceiver(
    consider_type: str | bool = "ignore",
    *,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def recencyReceiveSender(
    consider_type: str | bool = "ignore",
    *,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def recencyReceiveReceiver(
    consider_type: str | bool = "ignore",
    *,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def rrankSend(
    consider_type: str | bool = "ignore",
    *,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def rrankReceive(
    consider_type: str | bool = "ignore",
    *,
    network: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def send(
    variable: str | None = None,
    attr_actors: Any = None,
    scaling: str | bool = "none",
    *,
    categorical: bool = False,
    reference: Any = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def receive(
    variable: str | None = None,
    attr_actors: Any = None,
    scaling: str | bool = "none",
    *,
    categorical: bool = False,
    reference: Any = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def same(
    variable: str | None = None,
    attr_actors: Any = None,
    scaling: str | bool = "none",
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def mixing(
    variable: str | None = None,
    attr_actors: Any = None,
    *,
    reference: Any = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def difference(
    variable: str | None = None,
    attr_actors: Any = None,
    scaling: str | bool = "none",
    absolute: bool = True,
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def average(
    variable: str | None = None,
    attr_actors: Any = None,
    scaling: str | bool = "none",
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def minimum(
    variable: str | None = None,
    attr_actors: Any = None,
    scaling: str | bool = "none",
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def maximum(
    variable: str | None = None,
    attr_actors: Any = None,
    scaling: str | bool = "none",
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def dyad(
    variable: str | None = None,
    attr_dyads: Any = None,
    scaling: str | bool = "none",
    x: Any = None,
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def tie(
    variable: str | None = None,
    attr_dyads: Any = None,
    scaling: str | bool = "none",
    x: Any = None,
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def event(
    variable: str | None = None,
    event_attr: Any = None,
    *,
    categorical: bool = False,
    reference: Any = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def clock(
    variable: str | None = None,
    table: Any = None,
    *,
    categorical: bool = False,
    reference: Any = None,
    name: str | None = None,
) -> Effect: ...
def userStat(
    x: Any = None,
    variableName: str | None = None,
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def FEtype(
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def activeTie(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeReciprocalTie(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeOutdegreeSender(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeIndegreeReceiver(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeTotaldegreeSender(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeTotaldegreeReceiver(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeTotaldegreeDyad(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeDegreeDyad(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeDegreeMin(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeDegreeMax(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeSharedPartners_otp(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeSharedPartners_itp(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeSharedPartners_osp(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeSharedPartners_isp(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def activeSharedPartners(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def sinceStart(
    scaling: str | bool = "none",
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    name: str | None = None,
) -> Effect: ...
def exactRepetition(
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    name: str | None = None,
) -> Effect: ...
def unorderedRepetition(
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    name: str | None = None,
) -> Effect: ...
def subsetRepetition(
    order: float | None = None,
    consider_type: str | bool = "ignore",
    *,
    own: bool = False,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    name: str | None = None,
) -> Effect: ...
def receiverInteraction(
    order: float | None = None,
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    name: str | None = None,
) -> Effect: ...
def gwRepetition(
    kappa: float | None = None,
    consider_type: str | bool = "ignore",
    *,
    own: bool = False,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    name: str | None = None,
) -> Effect: ...
def closure(
    consider_type: str | bool = "ignore",
    *,
    transform: str | None = None,
    memory: str | None = None,
    memory_value: Any = None,
    network: str | None = None,
    name: str | None = None,
) -> Effect: ...
def spread(
    variable: str | None = None,
    attr_actors: Any = None,
    *,
    categorical: bool = False,
    name: str | None = None,
) -> Effect: ...
def I(  # noqa: E743
    expression: str | Effect | None = None,
    scaling: str | bool = "none",
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def offset(
    expression: str | Effect | None = None,
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def bins(
    expression: str | Effect | None = None,
    breaks: Any = None,
    *,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def since(
    expression: str | Effect | None = None,
    *,
    unit: str = "time",
    name: str | None = None,
) -> Effect: ...
def s(
    expression: str | Effect | None = None,
    k: Any = None,
    *,
    sp: Any = None,
    range: Any = None,
    scale: str = "auto",
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
def tv(
    expression: str | Effect | None = None,
    k: Any = None,
    *,
    period: Any = None,
    sp: Any = None,
    range: Any = None,
    zone: str | None = None,
    over: str = "sum",
    name: str | None = None,
) -> Effect: ...
