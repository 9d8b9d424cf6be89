"""Prints the tables of docs/performance.md, a row as soon as it is measured."""

import argparse
import json
import os
import platform
import subprocess
import sys
from functools import partial
from statistics import median

from bench.speed import asking, collection, contenders, many_files, pdf_workloads, script, text
from bench.speed.contenders import DOCVQA, docvqa, docvqa_in, overrides, scratch
from bench.speed.measure import ROOT, measure, module

FAST, SLOW = 0.2, 2.0
IN_FLIGHT = 16
REPEATS = 5
RUNS = {FAST: 3, SLOW: 1}


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title, *headings):
    print(f"\n{title}\n")
    row(*headings)
    print("|---" * len(headings) + "|")


def middle(costs):
    ranked = sorted(costs, key=lambda cost: cost.cpu)
    return ranked[len(ranked) // 2]


def in_turns(runners, *arguments, latency=FAST):
    """The middle run of each. In turns, so that a slow minute of the machine falls on all of them."""
    turns = [{who: run(*arguments) for who, run in runners.items()} for _ in range(RUNS[latency])]
    return {who: middle(turn[who] for turn in turns) for who in runners}


def same_work(one, other, name):
    """Programs round the size of a PDF's crop differently, so there the pixels need only be about equal."""
    if name != "pdf":
        return one["work"] == other["work"]
    counts = all(one["work"][key] == other["work"][key] for key in ("reasoner_calls", "looks"))
    return counts and 0.95 < one["pixels"] / other["pixels"] < 1.05


def compare(name, latency, with_inspect):
    runners = {"Floor": partial(contenders.floor, decoder="pypdfium2" if name == "pdf" else "Pillow")}
    if latency == FAST and name != "pdf":
        runners["Floor with libvips"] = partial(contenders.floor, decoder="libvips")
    runners["docvqa"] = docvqa
    if with_inspect:
        runners["Inspect"] = contenders.inspect
    costs = in_turns(runners, name, latency, latency=latency)
    floor, work = costs["Floor"], costs["Floor"].tally["work"]
    rounds = -(-work["reasoner_calls"] // script.TURNS // IN_FLIGHT)
    title = (
        f"{name} at {latency:g} s: {work['reasoner_calls']} reasoner calls, {work['looks']} looks of "
        f"{'x'.join(map(str, work['sizes'][0]))}; ideal {rounds * script.TURNS * 2 * latency:g} s"
    )
    table(title, "", "CPU s", "Peak MB", "First call, s", "Wall s", "Load")
    for who, cost in costs.items():
        if not same_work(cost.tally, floor.tally, name):
            sys.exit(f"{who} sent {cost.tally['work']}, and the floor {work}.")
        shown = []
        for figure, digits in (("cpu", 1), ("memory", 0), ("first_call", 1), ("wall", 1)):
            value, least = getattr(cost, figure), getattr(floor, figure)
            shown.append(f"{value:.{digits}f}" + (f" ({value / least:.2f}x)" if cost is not floor else ""))
        row(who, *shown, f"{cost.load:.1f}")


def scan(with_peers):
    paths = pdf_workloads.files()[1]
    runners = {text.RELEASE: partial(text.docvqa, env=text.released()), "docvqa": text.docvqa}
    runners["docvqa without bfloat16"] = partial(text.docvqa, program="bench.speed.float32")
    runners |= {engine: partial(text.other, engine) for engine in ("RapidOCR", "Tesseract") if with_peers}
    costs, pages = in_turns(runners, paths), pdf_workloads.page_count(paths)
    headings = "Pages a second", "CPU s", "Peak MB", "Words", "Of the release's words", "Search recall"
    table(f"scan: OCR of {pages} pages in {len(paths)} files", "", *headings)
    first = costs[text.RELEASE]
    for who, cost in costs.items():
        speed = f"{pages / cost.wall:.2f} ({first.wall / cost.wall:.2f}x)"
        words = text.words(cost.tally).total(), f"{text.share_of_words(cost.tally, first.tally):.1%}"
        found = "{} of {}".format(*text.recall(cost.tally, paths))
        row(who, speed, f"{cost.cpu:.0f}", f"{cost.memory:.0f}", *words, found)
    waits = [docvqa("scan", FAST, "solver=rvlm_full").first_call for _ in range(RUNS[FAST])]
    print(f"\nscan under rvlm_full: the first call after {median(waits):.1f} s")


def layer(with_peers):
    paths, before = pdf_workloads.files()[0], text.released(text.SECOND_RELEASE)
    released = f"ocr=text-layer at {text.SECOND_RELEASE}"
    runners = {
        "pdftotext": text.pdftotext,
        released: lambda paths: text.docvqa(paths, "ocr=text-layer", env=before),
        "ocr=text-layer": lambda paths: text.docvqa(paths, "ocr=text-layer"),
    }
    costs, pages = in_turns(runners, paths), pdf_workloads.page_count(paths)
    title = f"The text layer of {pages} pages in {len(paths)} files"
    table(title, "", "CPU s", "Wall, ms a page", "Peak MB", "Same words, %")
    reference = costs[released].tally
    for who, cost in costs.items():
        same = f"{100 * text.share_of_words(cost.tally, reference):.2f}" if cost.tally else ""
        row(who, f"{cost.cpu:.1f}", f"{1000 * cost.wall / pages:.0f}", f"{cost.memory:.0f}", same)


def pictures(with_peers):
    """The default engine, which also reads the pictures, on the same files. One run each."""
    paths = pdf_workloads.files()[0]
    before = text.docvqa(paths, env=text.released(text.SECOND_RELEASE))
    table("ocr=auto on PDFs that have a text layer", "", "CPU s", "Peak MB", "Same words, %")
    for who, cost in {text.SECOND_RELEASE: before, "docvqa": text.docvqa(paths)}.items():
        same = 100 * text.share_of_words(cost.tally, before.tally)
        row(who, f"{cost.cpu:.1f}", f"{cost.memory:.0f}", f"{same:.2f}")


def start(with_inspect):
    def cpu(*command):
        return median(measure(list(command)).cpu for _ in range(REPEATS))

    table("Starting", "", "docvqa", "Floor", "Ratio")
    bare = cpu(sys.executable, "-c", "import argparse; argparse.ArgumentParser().print_help()")
    commands = {
        "docvqa --help": (DOCVQA, "--help"),
        "evals.py --help": (sys.executable, "evals.py", "--help"),
        "evals.py --cfg job": (sys.executable, "evals.py", "--cfg", "job"),
    }
    if with_inspect:
        commands["inspect --help"] = (str(contenders.inspect_python().with_name("inspect")), "--help")
    for label, command in commands.items():
        seconds = cpu(*command)
        row(f"`{label}`, CPU s", f"{seconds:.2f}", f"{bare:.2f}", f"{seconds / bare:.0f}x")
    repls = json.loads(subprocess.check_output(module("bench.speed.repls"), cwd=ROOT))
    for index, (label, scale) in enumerate([("A REPL ready, ms", 1000), ("An idle REPL, private MB", 1)]):
        ours, least = repls["docvqa"][index] * scale, repls["floor"][index] * scale
        row(label, f"{ours:.1f}", f"{least:.1f}", f"{ours / least:.1f}x")


def many_reports(with_peers):
    table("A collection", "", "docvqa")
    with scratch() as folder:
        for cells in collection.rows(folder):
            row(*cells)


def described(cost):
    return f"{cost.cpu:.1f} CPU s, {cost.memory:.0f} MB, {cost.wall:.1f} s at load {cost.load:.1f}"


def tenfold():
    once = middle(docvqa("val", FAST) for _ in range(RUNS[FAST]))
    with scratch() as cache:
        for label in ("Ten times val", "The same, with its pages already copied"):
            ten = docvqa("val10", FAST, f"cache_dir='{cache}'")
            assert ten.tally["work"]["looks"] == 10 * once.tally["work"]["looks"]
            growth = f"{ten.cpu / once.cpu:.1f}x the CPU and {ten.memory / once.memory:.2f}x the memory"
            row(label, f"{growth}: {described(ten)}; first call after {ten.first_call:.1f} s")


def crowd():
    cost = docvqa("val10", FAST, "data.num_samples=80", "max_concurrency=256")
    row(f"{cost.tally['most_open']} episodes in flight", described(cost))


def thousand_files():
    with scratch() as folder:
        row("A question over 1,000 small PDFs, by `navigator`", described(many_files.ask(folder)))


def ask_again():
    for solver in ("rvlm", "navigator"):
        with scratch() as folder:
            first, *later = asking.waits(folder, solver)
        waits = f"first {first:.2f} s, second {later[0]:.2f} s, and from then on at most {max(later):.2f} s"
        row(f"`runtime.ask` by `{solver}` on a cached PDF of {asking.PAGES} pages, to its first call", waits)
        if later[0] > asking.TARGET:
            sys.exit(f"The second question should reach its first call within {asking.TARGET} s.")


def first_call():
    with scratch() as folder:
        document, solvers = asking.report(folder), ("rvlm", "navigator")
        data = "data=local", f"data.path='{folder}/q.jsonl'", f"cache_dir='{folder}/cache'"
        (folder / "q.jsonl").write_text(json.dumps({"question": "What?", "document": document.name}))
        measure(module("docvqa", "ocr", "solver=navigator", *data))
        turns = [[asking.first_call(folder, document, solver) for solver in solvers] for _ in range(REPEATS)]
    plain, navigating = map(median, zip(*turns, strict=True))
    waits = f"{navigating:.2f} s by `navigator`, {navigating / plain:.2f} times the {plain:.2f} s of `rvlm`"
    row(f"`docvqa ask` on a cached PDF of {asking.PAGES} pages, to its first call", waits)
    for deck in pdf_workloads.files()[1]:
        with scratch() as folder:
            wait = asking.first_call(folder, deck, "navigator")
        row(f"The same on a new scan of {pdf_workloads.page_count([deck])} slides", f"{wait:.2f} s")


def resume():
    def resumed(folder, env=None, without=None):
        if without:
            (folder / without).unlink(missing_ok=True)
        cost = docvqa_in(folder, "many", 0, "trials=10", env=env)
        assert cost.tally["first_call"] is None
        assert json.loads((folder / "run/summary.json").read_text())["final"] == 50_000
        return cost

    before = text.released(text.SECOND_RELEASE)
    with scratch() as ours, scratch() as theirs:
        for folder, env in ((ours, None), (theirs, before)):
            docvqa_in(folder, "many", 0, "data.num_samples=1", env=env)
            settings = [*overrides("many", "null", folder), "trials=10"]
            subprocess.run(
                module("bench.speed.finished_run", folder / "run", *settings), cwd=ROOT, check=True
            )
        resumed(theirs, before)
        costs = {"rebuilding its index": resumed(ours, without="run/index.json")}
        costs |= in_turns(
            {
                f"by {text.SECOND_RELEASE}": partial(resumed, theirs, before),
                "by docvqa": partial(resumed, ours),
                "if its reports are out of date": partial(resumed, ours, without="run/summary.json"),
            }
        )
    for label, cost in costs.items():
        row(f"Resuming 50,000 finished episodes, {label}", described(cost))


def prefix():
    for solver in ("rvlm", "codeact_chat"):
        least = docvqa("val", 0, f"solver={solver}", "data.num_samples=3").tally["least_prefix"]
        row(f"`{solver}`: the least share of a request that starts the next", f"{least:.1%}")


def limits():
    cost = docvqa("long", 0, "pages.stream_megapixels=5", "pages.disk_cache_mb=300")
    row("long through a disk cache of 300 MB", f"at most {cost.unnamed:.0f} MB on disk; {described(cost)}")


def order():
    lengths = docvqa("val", FAST).tally["lengths"]
    rounds = [lengths[at : at + IN_FLIGHT] for at in range(0, len(lengths), IN_FLIGHT)]
    row("Pages of val's episodes as they start, by 16", ", ".join(f"{max(r)}-{min(r)}" for r in rounds))


COMPARISONS = {
    "val": partial(compare, "val", FAST),
    "slow": partial(compare, "val", SLOW),
    "long": partial(compare, "long", FAST),
    "giant": partial(compare, "giant", FAST),
    "pdf": partial(compare, "pdf", FAST),
    "scan": scan,
    "layer": layer,
    "pictures": pictures,
    "start": start,
    "collection": many_reports,
}
GROWTH = {
    part.__name__: part
    for part in (tenfold, crowd, thousand_files, ask_again, first_call, resume, prefix, limits, order)
}


def warm_up():
    """Python compiles a module on its first import only, and that is not the cost of a run."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    docvqa("val", 0, "data.num_samples=1")


def main():
    known = [*COMPARISONS, *GROWTH]
    parser = argparse.ArgumentParser("python -m bench.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(known)}; by default all")
    parser.add_argument("--no-inspect", action="store_true", help="compare with the floor only")
    parser.add_argument("--runs", type=int, default=RUNS[FAST], help="how often each contender runs")
    options = parser.parse_args()
    RUNS[FAST] = options.runs
    if unknown := set(options.parts) - set(known):
        parser.error(f"no such part: {', '.join(sorted(unknown))}. There are: {', '.join(known)}.")
    parts = options.parts or known
    warm_up()
    print(f"{len(os.sched_getaffinity(0))} cores, {platform.platform()}, Python {platform.python_version()}")
    for name in filter(parts.__contains__, COMPARISONS):
        COMPARISONS[name](not options.no_inspect)
    if growth := list(filter(parts.__contains__, GROWTH)):
        table("Growth", "", "docvqa")
    for name in growth:
        GROWTH[name]()


if __name__ == "__main__":
    main()
