"""The figures of each part as a Markdown table."""

from statistics import median

_AGAINST_HELM = {
    "Creation, until Ready, against `helm install`": ("warm", "install"),
    "Creation, until healthy": ("warm, healthy", "install"),
    "Creation in one namespace, just after a start": ("cold", "install"),
    "Creation from a chart": ("chart", "install"),
    "Creation from a chart that asks the cluster": ("asking", "install"),
    "An update, against `helm upgrade`": ("update", "upgrade"),
    "The floor of a creation, until Ready": ("floor", "install"),
    "The floor of a creation, until healthy": ("floor, healthy", "install"),
    "The floor of a chart": ("floor, chart", "install"),
    "The floor of an update": ("floor, update", "upgrade"),
}
_CPU_COLUMNS = {
    "warm": "Until Ready",
    "warm, healthy": "Until healthy",
    "update": "An update",
    "chart": "A chart",
    "asking": "A chart that asks",
    "floor": "The floor",
}


def print_report(figures, sizes):
    for part, found in figures.items():
        print(f"## {part}\n")
        for header, *rows in _TABLES[part](found, sizes):
            for row in (header, ["---"] * len(header), *rows):
                print(f"| {' | '.join(map(str, row))} |")
            print()


def _time(seconds):
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.02 else f"{seconds * 1000:.1f} ms"


def _compared(*rows):
    """Each row has a measure, its time and the time that it is compared with."""
    cells = ((name, _time(ours), _time(base), f"{ours / base:.2f}") for name, ours, base in rows)
    return [["Measure", "Time", "Against", "Ratio"], *cells]


def _listed(rows):
    return [["Measure", "Figure"], *rows.items()]


def _versus_helm(rounds, _):
    def row(measure, *names):
        rates = [[each[name]["rate"] for each in rounds] for name in names]
        ratios = [ours / helms for ours, helms in zip(*rates, strict=True)]
        spread = f"{median(ratios):.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}"
        return measure, *(f"{median(each):.1f}/s" for each in rates), *spread

    def cpu(process):
        used = (median(r[name]["cpu"].get(process, 0) for r in rounds) for name in _CPU_COLUMNS)
        return process, *(f"{seconds * 1000:.0f} ms" for seconds in used)

    header = "Measure", "Ours", "Helm", "Ratio", "Range"
    yield [header, *(row(measure, *names) for measure, names in _AGAINST_HELM.items())]
    yield [["CPU per instance", *_CPU_COLUMNS.values()], *map(cpu, rounds[0]["warm"]["cpu"])]


def _peer(f, sizes):
    yield _listed({"One alone": _time(f["one"]), f"{sizes.batch} at once": f"{f['rate']:.1f}/s"})


def _latency(f, _):
    names = {
        "one": "A new instance, until Ready",
        "address": "An address, until it is in `outputs`",
        "drift": "A drift, until it is reverted",
    }
    yield _listed({name: _time(f[key]) for key, name in names.items()})
    costs = ((name, f"{c['requests']:.0f}", c["events"]) for name, c in f["costs"].items())
    yield [["Pass", "API requests", "Temporal events"], *costs]


def _scale(f, sizes):
    def unchanged(cost):
        return f"{cost['requests']:.3f}, and {cost['signalled']:.0f} instances signalled"

    def meanwhile(bulk):
        return f"{_time(bulk['one'])}, at worst {_time(bulk['worst'])}; {bulk['rate']:.1f} passes/s"

    idle = f"{f['idle']['writes']:.0f} writes but for Leases, {f['idle']['cpu']:.1%} of a core"
    yield _listed(
        {
            f"Creation of {sizes.many:,} instances": f"{f['rate']:.1f}/s",
            "Requests per unchanged instance, after a restart": unchanged(f["restart"]),
            "The same after a restart of the API server": unchanged(f["expiry"]),
            "Drift made while down, until reverted": _time(f["drift_while_down"]),
            "The same with one instance": _time(f["empty_start"]),
            "Peak memory of the operator": f"{f['memory']:.0f} MiB",
            "Peak memory of a watcher alone": f"{f['watcher_memory']:.0f} MiB",
            f"Settled for {sizes.idle} s": idle,
            "A new instance while all get a pass": meanwhile(f["sweep"]),
            "A new instance while a tenth are updated": meanwhile(f["update"]),
        }
    )


def _growth(f, sizes):
    small, large = f["small"], f["large"]
    stages = "creation", "rollout", "restart", "all"
    yield _compared(*((f"{s.title()}, per instance", large[s], small[s]) for s in stages))
    processes = (key for key in large if key.startswith("CPU"))
    yield _compared(*((f"{p}, until the restart", large[p], small[p]) for p in processes))
    yield [
        ["Measure", f"{sizes.largest:,}", f"{sizes.few:,}"],
        ["Requests per instance in the rollout", *(f"{e['requests']:.0f}" for e in (large, small))],
        ["Peak memory", *(f"{each['memory']:.0f} MiB" for each in (large, small))],
    ]


def _mixed(f, sizes):
    measure = f"Per instance, {sizes.mixed:,} with a tenth on a chart, against a tenth of that"
    yield _compared((measure, f["big"], f["small"]))


def _large(f, sizes):
    measure = f"Per object, {sizes.objects:,} in one instance, against a tenth of that"
    yield _compared((measure, f["big"], f["small"]))


def _workers(f, _):
    counts = {step: ", ".join(f"{n:.0f}" for n in each) for step, each in f["steps"].items()}
    yield _listed({"Creation": f"{f['rate']:.1f}/s"} | counts)


def _neighbours(tenants, _):
    yield _compared(
        *((f"A new instance beside `{n}`", t["one"], t["idle"]) for n, t in tenants.items())
    )
    ends = ((f"`{name}`", _time(t["worst"]), t["outcome"]) for name, t in tenants.items())
    yield [["Tenant", "Slowest new instance meanwhile", "The tenant at the end"], *ends]


def _rollout(f, _):
    parts = "preflight", "stages"
    yield _compared(*((f"The {p}, against an unstaged update", f[p], f["unstaged"]) for p in parts))
    undone = f"{_time(f['undone'])}, and {f['others_touched']} other instances touched"
    yield _listed({"A bad revision, from the first canary's failure until all are back": undone})


def _instance_set(f, _):
    ours, direct = f["set"], f["direct"]
    yield _compared(
        ("Per instance, against creating them directly", 1 / ours["rate"], 1 / direct["rate"]),
        ("One more member, against one more instance", ours["one"], direct["one"]),
    )


_TABLES = {
    "versus_helm": _versus_helm,
    "kopf": _peer,
    "latency": _latency,
    "large": _large,
    "scale": _scale,
    "mixed": _mixed,
    "workers": _workers,
    "hostile": _neighbours,
    "rollout": _rollout,
    "growth": _growth,
    "small_rollouts": lambda f, sizes: _neighbours({"small rollouts": f}, sizes),
    "instance_set": _instance_set,
    "template_tests": lambda f, _: [_listed({"100 cases": _time(f["seconds"])})],
}
