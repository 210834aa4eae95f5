"""One measured number, and the goal that it is held to."""

from typing import Any, NamedTuple


class Figure(NamedTuple):
    name: str
    value: float | None
    """None where a target was never reached."""
    unit: str
    note: str = ""
    must: float | None = None
    aim: float | None = None
    """Both goals are upper bounds."""

    @property
    def verdict(self) -> str | None:
        if self.must is None:
            return None
        if self.value is None or self.value > self.must:
            return "missed"
        return "aim met" if self.aim is not None and self.value <= self.aim else "met"

    def summary(self) -> dict[str, Any]:
        return {**self._asdict(), "verdict": self.verdict}

    def line(self) -> str:
        amount = "never" if self.value is None else f"{_short(self.value)} {self.unit}"
        goals = [f"{name} {_short(goal)}" for name, goal in (("must", self.must), ("aim", self.aim)) if goal]
        judged = f"[{self.verdict}: {', '.join(goals)}]" if self.verdict else ""
        return "  ".join(filter(None, (f"  {self.name:<58}{amount:<14}", judged, self.note))).rstrip()


def _short(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
