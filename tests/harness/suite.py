"""Runs one model on every target's real runtime, and compares the outputs with those wanted."""

import json

from harness import refusals, targets
from harness.command import attempt
from harness.compare import TOLERANCE, assert_close


def check(model, flags, calls, folder, on=None, tolerance=TOLERANCE, **options):
    """`calls` holds pairs of named inputs and the named outputs that they must give, in turn.

    Without `on`, the model goes to the interpreter and to each target that takes its sizes.
    The options are:
      has_unknown_sizes  some sizes of the inputs are left open
      has_state          a call depends on the last, so the interpreter can make only the first
      origin             from an output's name to what computes it, for messages
      compare            in place of the runtime's own comparison
    """
    faults, origin = [], options.get("origin", str)
    for target in on or targets.every(options.get("has_unknown_sizes", False)):
        if not targets.is_chosen(target):
            # The test may go on to look into the file.
            if target != "run":
                file, report = targets.paths(target, folder)
                attempt("convert", model, *flags, "-o", file, "--report", report)
            continue
        own = calls[:1] if target == "run" and "has_state" in options else calls
        for label, run, compare, fitting in runs(model, flags, own, target, folder):
            for inputs, wanted in fitting:
                got = run(inputs)
                assert sorted(got) == sorted(wanted)
                for name, want in wanted.items():
                    try:
                        options.get("compare", compare)(got[name], want, tolerance)
                    except AssertionError as error:
                        sizes = [x.shape for x in inputs.values()]
                        faults.append(f"{name} ({origin(name)}) on {label}, for {sizes}: {error}")
    assert not faults, "\n".join(faults)


def runs(model, flags, calls, target, folder):
    """Each way to run the model: its name, the function, the comparison, and the calls to make."""
    if target == "run":
        yield target, targets.load(model, target, folder, *flags), assert_close, calls
        return
    for chosen, names, file, report in conversions(model, flags, list(calls[0][1]), target, folder):
        fitting = []
        for inputs, wanted in calls:
            fed = {port["name"]: inputs[port["name"]] for port in report["inputs"]}
            if not targets.row(target).takes_empty_inputs and any(
                x.size == 0 for x in fed.values()
            ):
                continue
            single = [port["name"] for port in report["inputs"] if port["shape"][:1] == [1]]
            if any(len(fed[name]) != 1 for name in single):
                assert targets.row(target).takes_one_sample
                fed |= {name: fed[name][:1] for name in single}
                wanted = targets.load(model, "run", folder, *chosen)(fed)
            fitting.append((fed, {name: wanted[name] for name in names}))
        assert fitting, f"{target} would get none of the calls"
        for way, run, compare in targets.runtime(target).ways(file, report):
            yield f"{target} {way}".strip(), run, compare, fitting


def conversions(model, flags, names, target, folder):
    """The flags, outputs, file and report of the whole, or if that is refused, of each output."""
    file, report = targets.paths(target, folder)

    def refusal(flags):
        done = attempt("convert", model, *flags, "-o", file, "--report", report)
        assert done.returncode != 2, done.stderr
        return done.returncode and done.stderr

    if not (whole := refusal(flags)):
        yield flags, names, file, json.loads(report.read_text())
        return
    pairs = zip([None, *flags], flags, strict=False)
    others = [word for before, word in pairs if "--output" not in (before, word)]
    earlier = len(refusals.SEEN)
    for place, name in enumerate(names):
        chosen = [*others, "--output", name]
        if message := refusal(chosen):
            refusals.SEEN.append((target, place, message))
        else:
            yield chosen, [name], file, json.loads(report.read_text())
    assert refusals.SEEN[earlier:], f"{target} takes the outputs only one by one: {whole}"
