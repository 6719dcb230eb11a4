"""Wang et al. (2016): the sweep over λ, their tables, their latest work, and their next steps."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from .lab import Lab
from .markdown import Finding, beside, f1, figures, finding, findings, speeds, table
from .records import Score

TUNING = "dev/yuewei.txt"
YUEWEI = "{split}/yuewei.txt"
WOODBLOCK = "dev/woodblock.txt"
PENALTIES = (0.0, 0.2, 0.4, 0.65, 0.8, 1.0, 1.3, 1.6)
PARTNER_WEIGHT = 0.5  # the best on TUNING, of the powers of two from 0.25 to 4
# Their precision, recall and F1 on their test set 2.
CLM1 = (63.93, 76.91, 69.82)
CRF = (78.56, 71.00, 74.59)
BIGRU = (73.81, 75.64, 74.72)


def _plot(sweep: dict[float, Score], path: Path) -> None:
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for name in ("precision", "recall", "F1"):
        values = [getattr(score, name.lower()) for score in sweep.values()]
        axes.plot(list(sweep), values, marker="o", label=name)
    axes.axvline(0.65, color="grey", linestyle=":", label="their best λ")
    axes.set(xlabel="λ", ylabel="%")
    axes.legend()
    figure.savefig(path)


def _sweep(lab: Lab, plot: Path, found: list[Finding]) -> Iterator[str]:
    yield f"### The length penalty (`{TUNING}`)"
    sweep = {
        x: score for x in PENALTIES if (score := lab.score("gru-lm", TUNING, length_penalty=x))
    }
    if sweep:
        _plot(sweep, plot)
        best = max(sweep, key=lambda x: sweep[x].f1)
        yield f"![Precision, recall and F1 against λ]({plot.name})"
        yield f"CLM1's F1 is highest at λ = {best:g}, where theirs was at 0.65."
        claim = "λ = 0.65 is within 0.5 of the best"
        found.append(finding(claim, sweep.get(0.65), sweep[best], noise=0, within=0.5))
    yield table(("λ", "P", "R", "F1"), ([f"{x:g}", *figures(sweep.get(x))] for x in PENALTIES))


def _models(lab: Lab, noise: float, found: list[Finding]) -> Iterator[str]:
    clm1, clm6, crf = (lab.score(name, YUEWEI) for name in ("gru-lm", "CLM6", "crf"))
    unpenalised = lab.score("CLM6", YUEWEI, length_penalty=0.0)
    bigru = lab.score("bigru", YUEWEI, beam=200)
    yield "### The models"
    yield beside(
        [
            ("CLM6, λ = 0", (72.83, 63.64, 67.93), unpenalised),
            ("CLM6, λ = 0.65", (68.61, 72.05, 70.29), clm6),
            ("CLM1 (gru-lm), λ = 0.65", CLM1, clm1),
            ("crf", CRF, crf),
            ("bigru + 1.4 ST + 0.3 LP, beam 200", BIGRU, bigru),
        ]
    )
    yield (
        "They timed CLM1 at 274.9 s on a CPU, and the tagger at 46.7 s on a GPU. "
        "Ours all run on the CPU:"
    )
    yield speeds(
        {
            "CLM1, beam 15": clm1,
            "CLM1, beam 15 without merging": lab.score("gru-lm", YUEWEI, history=0),
            "bigru, beam 200": bigru,
            "bigru, Viterbi": lab.score("bigru", YUEWEI),
            "bigru, Viterbi without ST or LP": lab.score(
                "bigru", YUEWEI, transition_weight=0, length_penalty=0
            ),
            "crf": crf,
        }
    )
    found += [
        finding("The length penalty helps", clm6, unpenalised, noise=0),
        finding(
            "The language model is comparable to the CRF: within 5, as theirs is",
            clm1,
            crf,
            noise,
            5.0,
        ),
        finding("The bidirectional GRU beats the language model", bigru, clm1, noise),
        finding("The bidirectional GRU beats the CRF", bigru, crf, noise),
    ]


def _corpora(lab: Lab, noise: float, found: list[Finding]) -> Iterator[str]:
    published = {
        "CLM1-one-script": CLM1,
        "CLM1-unfolded": None,
        "CLM1-S": (71.80, 83.39, 77.16),
        "CLM1-J": (64.42, 82.67, 72.41),
    }
    ours = {name: lab.score(name, YUEWEI) for name in published}
    yield "### Script and era"
    yield (
        "Their CLM1 read only the books in its test set's script, as CLM1-one-script does. "
        "CLM1-unfolded reads both scripts as they are, and CLM1-S folds them. Our CLM1-J is CLM1-S "
        "on the later era alone, where theirs was CLM1 on it. These are variants, with less time "
        "than the CLM1 above. "
        "[That limits what more text can do](systems.md#script-and-era)."
    )
    yield beside((name, theirs, ours[name]) for name, theirs in published.items())
    found += [
        finding(
            "Folding the script, for more text, helps",
            ours["CLM1-S"],
            ours["CLM1-one-script"],
            noise,
        ),
        finding(
            "Training on the test set's era alone helps", ours["CLM1-J"], ours["CLM1-S"], noise
        ),
    ]


def _next_steps(lab: Lab, noise: float, found: list[Finding]) -> Iterator[str]:
    both = lab.score("gru-lm", YUEWEI, partner="crf", partner_weight=PARTNER_WEIGHT)
    clm1, crf = lab.score("gru-lm", YUEWEI), lab.score("crf", YUEWEI)
    folded, apart = lab.score("CLM1-S", WOODBLOCK), lab.score("CLM1-variants-apart", WOODBLOCK)
    rows = {
        "CLM1": clm1,
        "crf": crf,
        f"CLM1 + {PARTNER_WEIGHT:g} × crf, the weight chosen on `{TUNING}`": both,
        f"`{WOODBLOCK}`, with woodblock variants kept apart": apart,
        f"`{WOODBLOCK}`, with them normalised": folded,
    }
    yield "### Their next steps"
    yield table(("system", "F1"), ((name, f1(score)) for name, score in rows.items()))
    found += [
        finding("Proposed: the two together beat the language model", both, clm1, noise),
        finding("Proposed: the two together beat the CRF", both, crf, noise),
        finding("Proposed: normalising variants helps", folded, apart, noise),
    ]


def section(lab: Lab, noise: float, plot: Path) -> Iterator[str]:
    found: list[Finding] = []
    yield "## Wang et al. (2016)"
    yield (
        "Their figures are for their test set 2, which is mostly 閱微草堂筆記, after training on "
        f"237 million characters. Ours are for `{lab.split}/yuewei.txt`, from another edition, "
        "unless a file is named, and are on whole paragraphs."
    )
    yield from _sweep(lab, plot, found)
    yield from _models(lab, noise, found)
    yield from _corpora(lab, noise, found)
    yield from _next_steps(lab, noise, found)
    yield "### Their findings"
    yield findings(found)
