"""The figures as Markdown tables. A row whose parts were not run is left out."""

from contextlib import suppress
from functools import partial

_CPU_COLUMNS = {
    "ready": "Until Ready",
    "healthy": "Until healthy",
    "update": "An update",
    "chart": "A chart, until Ready",
}


def _ms(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.02 else f"{seconds * 1000:.1f} ms"


def _ratio(measure, ours, other, limit, show=_ms):
    ratio = ours / other
    return (
        measure,
        f"{show(ours)} against {show(other)}",
        f"{ratio:.2f}",
        f"≤ {limit}",
        ratio <= limit,
    )


def _targets(f, sizes):
    def against_helm(measure, part, key, helm_key, target):
        ours, helm = f[part][key], f["helm"][helm_key]
        figure = f"{ours:.1f}/s against {helm:.1f}/s"
        return measure, figure, f"{ours / helm:.2f}", f"≥ {target}", ours >= target * helm

    def unchanged(event, key):
        requests, signalled = f["scale"][key]["requests"], f["scale"][key]["signalled"]
        measure = f"Requests per unchanged instance among {sizes.many:,}, after {event}"
        figure = f"{requests:.3f}, and {signalled:.0f} instances signalled"
        return measure, figure, "", "< 0.1, 0", requests < 0.1 and not signalled

    def memory(who, key, limit):
        used = f["scale"][key]
        measure = f"Peak memory of the {who} at {sizes.many:,} instances"
        return measure, f"{used:.0f} MiB", "", f"≤ {limit} MiB", used <= limit

    def idle():
        writes, cpu = f["scale"]["idle"]["writes"], f["scale"]["idle"]["cpu"]
        measure = f"{sizes.many:,} settled instances for {sizes.idle} s"
        figure = f"{writes:.0f} writes but for Leases, {cpu:.1%} of a core"
        return measure, figure, "", "0, < 3%", writes == 0 and cpu < 0.03

    def against_creation(measure, seconds, limit):
        return _ratio(measure, seconds, f["latency"]["one"], limit)

    def beside(name, each):
        measure = f"A new instance beside the tenant `{name}`, against idle"
        return _ratio(measure, each["one"], each["idle"], 5)

    def against_update(measure, key, limit):
        measure = f"{measure} {2 * sizes.few:,} instances, against an unstaged update"
        return _ratio(
            measure, f["rollout"][key], f["rollout"]["unstaged"], limit, "{:.0f} s".format
        )

    def rollback():
        seconds, others = f["rollout"]["undone"], f["rollout"]["others_touched"]
        figure = f"{seconds:.1f} s, and {others} other instances touched"
        measure = "A bad revision, from the first canary's failure until all are back"
        return measure, figure, "", "≤ 10 s, 0", seconds <= 10 and not others

    return [
        *(
            partial(against_helm, *row)
            for row in (
                (
                    f"{sizes.few} instances until Ready, against `helm install`",
                    "throughput",
                    "rate",
                    "rate",
                    3.5,
                ),
                ("The same until healthy", "throughput", "healthy_rate", "rate", 3),
                (
                    "One object of three changes in each, against `helm upgrade`",
                    "throughput",
                    "update_rate",
                    "update_rate",
                    6,
                ),
                (
                    "Instances of a chart, against `helm install` of it",
                    "chart",
                    "rate",
                    "rate",
                    1.75,
                ),
            )
        ),
        partial(unchanged, "a restart", "restart"),
        partial(unchanged, "a restart of the API server", "expiry"),
        lambda: _ratio(
            f"Drift made while down, among {sizes.many:,}, against an empty start",
            *(f["scale"]["drift_while_down"], f["scale"]["empty_start"], 5, "{:.1f} s".format),
        ),
        lambda: _ratio(
            f"Time per instance, {sizes.mixed:,} with a tenth on a chart, against a tenth of that",
            *(f["mixed"]["big"], f["mixed"]["small"], 1.3),
        ),
        lambda: _ratio(
            "One instance until Ready, against Helm", f["latency"]["one"], f["helm"]["one"], 0.7
        ),
        lambda: against_creation(
            "An address until in `outputs`, against a creation", f["latency"]["address"], 1
        ),
        lambda: against_creation(
            "A drift until reverted, against a creation", f["latency"]["drift"], 1
        ),
        lambda: _ratio(
            f"Time per instance, {sizes.many:,} against {sizes.few}",
            *(1 / f["scale"]["rate"], 1 / f["throughput"]["rate"], 1.3),
        ),
        lambda: _ratio(
            f"Time per object, {sizes.objects:,} against {sizes.objects // 10} in one instance",
            *(f["large"]["big"], f["large"]["small"], 1.3),
        ),
        lambda: memory("operator", "memory", 500),
        lambda: memory("watcher alone", "watcher_memory", 150),
        idle,
        lambda: against_creation(
            f"A new instance while {sizes.many:,} are swept, against idle",
            f["scale"]["sweep"]["one"],
            5,
        ),
        lambda: against_creation(
            f"A new instance while {sizes.many // 10:,} update, against idle",
            f["scale"]["update"]["one"],
            5,
        ),
        *(partial(beside, name, each) for name, each in f.get("hostile", {}).items()),
        partial(against_update, "The stages of a rollout to", "stages", 1.5),
        partial(against_update, "The preflight of", "preflight", 1),
        rollback,
        lambda: _ratio(
            f"Time per instance of a rollout to {sizes.many:,}, against one to a tenth of that",
            *(f["rollout_scale"]["large"]["seconds"], f["rollout_scale"]["small"]["seconds"], 1.3),
        ),
        lambda: _ratio(
            "A new instance beside 50 small rollouts, against idle",
            *(f["small_rollouts"]["one"], f["small_rollouts"]["idle"], 2),
        ),
        lambda: _ratio(
            f"Time per instance of a set in {2 * sizes.few:,} namespaces, against creating them",
            *(1 / f["instance_set"]["set"]["rate"], 1 / f["instance_set"]["direct"]["rate"], 1.25),
        ),
        lambda: _ratio(
            "One more member of that set, against one more instance",
            *(f["instance_set"]["set"]["one"], f["instance_set"]["direct"]["one"], 2),
        ),
        lambda: (
            "100 cases of `template-operator test`",
            f"{f['template_tests']['seconds']:.1f} s",
            "",
            "under 10 s",
            f["template_tests"]["seconds"] < 10,
        ),
    ]


def _table(header, rows):
    if rows:
        for row in (header, ["---"] * len(header), *rows):
            print(f"| {' | '.join(map(str, row))} |")
        print()


def print_report(figures, sizes):
    rows = []
    for target in _targets(figures, sizes):
        with suppress(KeyError):
            *cells, met = target()
            rows.append([*cells, "yes" if met else "**no**"])
    _table(["Measure", "Figure", "Ratio", "Target", "Met"], rows)

    contenders = {
        "template-operator": figures.get("latency", {}) | figures.get("throughput", {}),
        "`helm install`": figures.get("helm", {}),
        "Minimal kopf operator": figures.get("kopf", {}),
        "Floor: our requests from a bare client": figures.get("floor", {}),
    }
    _table(
        ["Contender", "One at a time", f"{sizes.few} at once"],
        [
            [
                name,
                _ms(each["one"]) if "one" in each else "",
                f"{each['rate']:.1f}/s" if "rate" in each else "",
            ]
            for name, each in contenders.items()
            if each
        ],
    )
    costs = figures.get("latency", {}).get("costs", {})
    _table(
        ["Pass", "API requests", "Temporal events"],
        [[name, f"{cost['requests']:.0f}", cost["events"]] for name, cost in costs.items()],
    )
    cpu = figures.get("throughput", {}).get("cpu", {})
    cpu |= {"chart": figures["chart"]["cpu"]["ready"]} if "chart" in figures else {}
    _table(
        ["CPU per instance", *map(_CPU_COLUMNS.get, cpu)],
        [
            [name, *(f"{column.get(name, 0) * 1000:.0f} ms" for column in cpu.values())]
            for name in next(iter(cpu.values()), ())
        ],
    )
    _table(
        ["Bulk work", "Passes", "Slowest new instance meanwhile"],
        [
            [name, f"{bulk['rate']:.1f}/s", _ms(bulk["worst"])]
            for name in ("sweep", "update")
            if (bulk := figures.get("scale", {}).get(name))
        ],
    )
    _table(
        ["Step", "Run by each of three workers"],
        [
            [step, ", ".join(f"{count:.0f}" for count in counts)]
            for step, counts in figures.get("workers", {}).get("steps", {}).items()
        ],
    )
    _table(
        ["Hostile tenant", "Slowest new instance meanwhile", "The tenant at the end"],
        [
            [f"`{name}`", _ms(each["worst"]), each["outcome"]]
            for name, each in figures.get("hostile", {}).items()
        ],
    )
