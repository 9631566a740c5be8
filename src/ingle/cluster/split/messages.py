"""What a leader and a lender say to each other.

A loan lasts as long as its link. Its tunnel is a second link, which carries ggml's own protocol.
"""

from dataclasses import dataclass

OFFER, LOAN, TUNNEL = "offer", "loan", "tunnel"


@dataclass(frozen=True, slots=True)
class LoanRequest:
    """The first message of a loan. `Granted` or `LoanEnded` answers it, maybe much later."""

    model: str
    least: int
    wanted: int
    deterministic: bool


@dataclass(frozen=True, slots=True)
class Granted:
    """The leader also sends it back, as the first message of the tunnel."""

    ticket: str
    size: int
    kernels: str


@dataclass(frozen=True, slots=True)
class Doing:
    """Once the model is loaded, at each change of its phase."""

    phase: str
    start: int
    end: int
    size: int
    """The rest of the grant is given back."""


@dataclass(frozen=True, slots=True)
class MakeWay:
    needed: bool


@dataclass(frozen=True, slots=True)
class LoanEnded:
    why: str
