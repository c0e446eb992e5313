import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from neurorl.cli.outputs import Figures
from neurorl.cli.pairs import Names, pairs_of
from neurorl.cli.reading import Where, columns_of, condition_of

Span = tuple[float, float]


def extract(
    recording: Annotated[
        Path,
        Argument(
            help="A table of time, signal, control (or unit, time); a rig's table; a .ppd; an .nwb."
        ),
    ],
    out: Annotated[Path, Option(help="The folder for trials.csv and the quality plot.")],
    events: Annotated[
        Path | None,
        Option(help="A table of events or trials, or a rig's log. By default the recording's own."),
    ] = None,
    event: Annotated[
        Names, Option(metavar="NAME[=THEIRS]", help="An event to keep, or its column or TTL line.")
    ] = None,
    trial_start: Annotated[
        Names, Option(metavar="EVENT", help="An event that starts a trial; by default the first.")
    ] = None,
    task: Annotated[
        str | None,
        Option(metavar="events", help="Write a row for each event, and look for no trials."),
    ] = None,
    trace: Annotated[
        bool, Option("--trace", help="With --task events, write the whole trace to trace.csv too.")
    ] = False,
    column: Annotated[
        Names, Option(metavar="OURS=THEIRS", help="What the recording calls a column or channel.")
    ] = None,
    region: Annotated[
        Names,
        Option(metavar="NAME[=SIGNAL[,CONTROL]]", help="Each of several fibres, and its channels."),
    ] = None,
    event_column: Annotated[
        Names, Option(metavar="OURS=THEIRS", help="What the events' file calls a column.")
    ] = None,
    where: Where = None,
    sync: Annotated[
        str | None,
        Option(
            metavar="EVENT=LINE", help="The event that sent pulses, and the line that got them."
        ),
    ] = None,
    control: Annotated[Path | None, Option(help="The control, if it has its own file.")] = None,
    no_control: Annotated[bool, Option("--no-control", help="Do not correct motion.")] = False,
    spikes: Annotated[bool, Option("--spikes", help="Read spikes, not photometry.")] = False,
    unit: Annotated[Names, Option(help="A neuron to keep; by default all are averaged.")] = None,
    time_unit: Annotated[str, Option(help="Of the recording: s, ms, us or min.")] = "s",
    event_unit: Annotated[
        str | None, Option(help="Of the events: s, ds, cs, ms, us or min.")
    ] = None,
    window: Annotated[
        Span | None,
        Option(metavar="FROM TO", help="Seconds after an event; by default 0 1, or to the next."),
    ] = None,
    baseline: Annotated[
        Span, Option(metavar="FROM TO", help="Seconds from the trial's first event.")
    ] = (-1.0, 0.0),
    decay: Annotated[
        float | None, Option(help="The sensor's, in s; by default estimated if events are close.")
    ] = None,
    low_pass: Annotated[float, Option(help="In Hz; 0 for no filter.")] = 10.0,
    bleaching: Annotated[str, Option(help="exponential, high_pass or none.")] = "exponential",
    scale: Annotated[
        str | None, Option(help="z, dff or none. By default z, or dff with --task events.")
    ] = None,
    skip_incomplete: Annotated[
        bool, Option("--skip-incomplete", help="Leave responses empty at gaps and ends.")
    ] = False,
    subject: Annotated[str | None, Option(help="A label for the column subject.")] = None,
    session: Annotated[str | None, Option(help="A label for the column session.")] = None,
    figures: Figures = None,
) -> None:
    """Reduce raw photometry or spikes to a response for each trial and event."""
    # A z-score would give each session a gain of its own, and so hide learning over days.
    scale = scale or ("dff" if task else "z")
    options: dict[str, Any] = dict(locals())
    from neurorl import recordings
    from neurorl.io.output import results_folder
    from neurorl.io.provenance import write_run
    from neurorl.io.understood import lead, understood
    from neurorl.recordings.sources import is_spikes
    from neurorl.recordings.stream import Stream
    from neurorl.report import extraction as report

    columns, labels = columns_of("--column", column), {"subject": subject, "session": session}
    columns |= {"control": None} if no_control else {}
    if region and (control or spikes or unit):
        raise ValueError("--region is for photometry whose channels are all in one file.")
    if task not in (None, "events") or (trace and not task) or (task and trial_start):
        raise ValueError(
            "--task can only be events, which --trace needs and --trial-start does not."
        )
    regions = {}
    with understood() as lines:
        moments = _events(options, columns).assign(**{k: x for k, x in labels.items() if x})
        for name, channels in _regions(region, columns).items():
            if spikes or unit:
                source = recordings.read_spikes(recording, columns, units=unit, time_unit=time_unit)
            else:
                source = recordings.read_signal(
                    recording, channels, control=control, time_unit=time_unit
                )
            if not is_spikes(source):
                source = recordings.preprocess(
                    source, low_pass=low_pass or None, bleaching=bleaching, scale=scale
                )
            usual: dict[str, Any] = {
                "baseline": baseline,
                "decay": decay,
                "skip_incomplete": skip_incomplete,
            }
            stream, starts = Stream(source), trial_start or ()
            if task:
                trials = recordings.event_responses(stream, moments, window, **usual)
            else:
                trials = recordings.responses(stream, moments, window, trial_start=starts, **usual)
            regions[name] = report.Extracted(source, stream, trials)
        for line in report.describe_input(regions):
            lead(line)
    decays = {name: x.trials.attrs["decay"] for name, x in regions.items()}
    found = {"windows": trials.attrs["windows"], "decay": decays if region else decays[""]}
    inputs = [path for path in (recording, events, control) if path]
    with results_folder(out, inputs) as folder:
        report.write_extraction(regions, folder, figures)
        if trace:
            report.write_trace(regions, moments, folder)
        record = {"command": "extract", **found, "understood": lines}
        write_run(folder / "run.json", options | record, inputs)
    print(report.describe_responses(regions))
    plots = out / ("quality_*.png" if region else "quality.png")
    print(f"\nThe responses are in {out / 'trials.csv'}. Look at {plots} first.")


def _regions(given: Names, columns: dict[str, str | None]) -> dict[str, dict[str, str | None]]:
    """Each region's `columns` for `read_signal`. The only one of a plain run has no name."""
    regions = {}
    for name, channels in pairs_of("--region", _paired(given)).items():
        signal, *control = (x.strip() for x in channels.split(",", 1))
        regions[re.sub(r"\W+", "_", name)] = {**columns, "signal": signal}
        if control and columns.get("control", "") is not None:
            regions[re.sub(r"\W+", "_", name)]["control"] = control[0]
    if len(regions) < len(set(given or ())):
        raise ValueError("Give each --region a name of its own, as in --region NAc=Region0G.")
    return regions or {"": columns}


def _paired(given: Names) -> list[str]:
    return [x if "=" in x else f"{x}={x}" for x in given or []]


def _events(options: dict[str, Any], columns: dict[str, str | None]) -> Any:
    """The events on the recording's clock."""
    from neurorl import recordings

    recording, path = options["recording"], options["events"] or options["recording"]
    # The recording's own lines are timed by its own column, in its own unit.
    own_time = {"time": columns["time"]} if "time" in columns else {}
    own_unit = options["time_unit"] if recording.suffix.lower() not in (".ppd", ".nwb") else "s"
    is_own = path == recording
    wanted = pairs_of("--event", _paired(options["event"]))
    sync = pairs_of("--sync", filter(None, [options["sync"]]))
    pulse_only = [x for x in sync if wanted and x not in wanted and x not in wanted.values()]
    moments = recordings.read_events(
        path,
        wanted | {x: x for x in pulse_only},
        columns=(own_time if is_own else {})
        | columns_of("--event-column", options["event_column"]),
        time_unit=options["event_unit"] or (own_unit if is_own else "s"),
        where=condition_of(options["where"]),
    )
    if is_own and (moments["event"] == "event").all() and "event" not in wanted:
        raise ValueError("Give the events with --events FILE, a table of time and event.")
    for kind, line in sync.items():
        pulses = recordings.read_events(recording, [line], columns=own_time, time_unit=own_unit)
        ours = {theirs: name for name, theirs in wanted.items()}.get(kind, kind)
        moments = recordings.synchronise(moments, ours, pulses)
    return moments[~moments["event"].isin(pulse_only)]
