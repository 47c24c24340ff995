"""Which method is worth its cost, in plain words."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from uqlm_like.evaluation.bootstrap import Bootstrap, Interval
from uqlm_like.evaluation.costs import Cost, prices

# The paper takes methods within this much AUROC to be level.
WORTH_PAYING_FOR = 0.02
# With fewer, a bootstrap interval is too narrow to act on.
FEWEST_OF_A_CLASS = 20


@dataclass(frozen=True)
class Advisor:
    """Starts from the cheapest method that works, and pays more only for a clear gain."""

    bootstrap: Bootstrap
    costs: dict[str, Cost]
    fitted: Collection[str]

    def advise(self, right: int, wrong: int) -> tuple[str | None, list[str]]:
        """The method to use, if the rows show one, and why."""
        if min(right, wrong) < FEWEST_OF_A_CLASS:
            return None, [
                f"There is too little to go on: {right} right and {wrong} wrong answers. Comparing "
                f"scorers takes at least {FEWEST_OF_A_CLASS} of each, and a few hundred questions "
                "are better."
            ]
        joint = self.bootstrap.joint_intervals(list(self.costs))
        useful = [name for name in joint if joint[name].low > 0.5]
        if not useful:
            best = self._best(self.costs)
            return None, [
                "No scorer is clearly better than guessing on these questions. The best is "
                f"{self.called(best)}, with AUROC {self.bootstrap.interval(best).text()}; "
                "guessing gives 0.5."
            ]
        pick, reasons = self._best_of_cheapest(useful), []
        while True:
            dearer = [name for name in self.costs if self._rank(name) > self._rank(pick)]
            gains = self.bootstrap.joint_intervals(dearer, over=pick)
            clear = [n for n, g in gains.items() if g.low > 0 and g.value >= WORTH_PAYING_FOR]
            if not clear:
                break
            cheaper, pick = pick, self._best_of_cheapest(clear)
            reasons = [
                f"It beats the cheaper {self.called(cheaper)} by {gains[pick].text('+')}, and "
                f"takes {self._extra(pick, cheaper)}."
            ]
        if dearer:
            rival = self._best(dearer)
            reasons.append(self._against(rival, pick, gains[rival]))
        auroc, bill = self.bootstrap.interval(pick).text(), self._bill(pick)
        return pick, [f"Use {self.called(pick)}: AUROC {auroc}, for {bill} a question.", *reasons]

    def called(self, name: str) -> str:
        """A name such as "all" would be misread in a sentence."""
        return f'"{name}" (fitted)' if name in self.fitted else name

    def _rank(self, name: str) -> tuple[float, bool, bool]:
        """Local models and labels are costs too, though smaller ones than the LLM."""
        price = round(prices(self.costs)[1][name], 6)
        return price, bool(self.costs[name].local_models), name in self.fitted

    def _best(self, names: Collection[str]) -> str:
        return max(names, key=self.bootstrap.observed.__getitem__)

    def _best_of_cheapest(self, names: Collection[str]) -> str:
        lowest = min(map(self._rank, names))
        return self._best([name for name in names if self._rank(name) == lowest])

    def _bill(self, name: str) -> str:
        cost = self.costs[name]
        if math.isnan(cost.requests):
            return counted(cost.generations, "generation")
        tokens = "" if math.isnan(cost.tokens) else f" and {cost.tokens:,.0f} tokens"
        return counted(cost.requests, "request") + tokens

    def _extra(self, name: str, base: str) -> str:
        unit, price = prices(self.costs)
        ratio, local = price[name] / price[base], self.costs[name].local_models
        extras = [
            f"{round(ratio, 1):g} times the {unit}" if ratio >= 1.05 else f"about as many {unit}"
        ]
        extras += [f"a local model ({local})"] * (bool(local) > bool(self.costs[base].local_models))
        extras += ["labels to fit on"] * (name in self.fitted and base not in self.fitted)
        return " and ".join(filter(None, [", ".join(extras[:-1]), extras[-1]]))

    def _against(self, rival: str, pick: str, gain: Interval) -> str:
        if gain.high < WORTH_PAYING_FOR or gain.low > 0:
            verdict = "That is not worth paying for."
        elif gain.value <= 0:
            verdict = "Nothing here speaks for paying that."
        else:
            verdict = "These questions do not show that the gain is real; more of them might."
        return (
            f"The best of the costlier methods is {self.called(rival)}. It changes AUROC by "
            f"{gain.text('+')}, and takes {self._extra(rival, pick)}. {verdict}"
        )


def counted(number: float, noun: str) -> str:
    return f"{round(number, 1):g} {noun}{'s' * (round(number, 1) != 1)}"
