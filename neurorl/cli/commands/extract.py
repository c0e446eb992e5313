from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from neurorl.cli.pairs import Names, pairs_of

Span = tuple[float, float]


def extract(
    recording: Annotated[
        Path, Argument(help="A table of time, signal, control (or unit, time); a .ppd; an .nwb.")
    ],
    out: Annotated[Path, Option(help="The folder for trials.csv and the quality plot.")],
    events: Annotated[
        Path | None,
        Option(help="A table of time, event, or of trials. By default the .nwb's or .ppd's own."),
    ] = None,
    event: Annotated[
        Names, Option(metavar="NAME[=THEIRS]", help="An event to keep, or its column of times.")
    ] = None,
    trial_start: Annotated[
        Names, Option(metavar="EVENT", help="An event that starts a trial; by default the first.")
    ] = None,
    column: Annotated[
        Names, Option(metavar="OURS=THEIRS", help="What the recording calls a column or channel.")
    ] = None,
    event_column: Annotated[
        Names, Option(metavar="OURS=THEIRS", help="What the events' file calls a column.")
    ] = None,
    control: Annotated[Path | None, Option(help="The control, if it has its own file.")] = None,
    no_control: Annotated[bool, Option("--no-control", help="Do not correct motion.")] = False,
    spikes: Annotated[bool, Option("--spikes", help="Read spikes, not photometry.")] = False,
    unit: Annotated[Names, Option(help="A neuron to keep; by default all are averaged.")] = None,
    time_unit: Annotated[str, Option(help="Of the recording: s, ms, us or min.")] = "s",
    event_unit: Annotated[str, Option(help="Of the events: s, ms, us or min.")] = "s",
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
    scale: Annotated[str, Option(help="z, dff or none.")] = "z",
    skip_incomplete: Annotated[
        bool, Option("--skip-incomplete", help="Leave responses empty at gaps and ends.")
    ] = False,
    subject: Annotated[str | None, Option(help="A label for the column subject.")] = None,
    session: Annotated[str | None, Option(help="A label for the column session.")] = None,
) -> None:
    """Reduce raw photometry or spikes to a response for each trial and event."""
    options: dict[str, Any] = dict(locals())
    from neurorl import recordings
    from neurorl.io.output import results_folder
    from neurorl.io.provenance import write_run
    from neurorl.recordings.sources import is_spikes
    from neurorl.report.extraction import describe, write_extraction

    if events is None and recording.suffix.lower() not in (".nwb", ".ppd"):
        raise ValueError("Give the events with --events FILE, a table of time and event.")
    moments = recordings.read_events(
        events or recording,
        pairs_of("--event", [x if "=" in x else f"{x}={x}" for x in event or []]),
        columns=pairs_of("--event-column", event_column),
        time_unit=event_unit,
    )
    labels = {k: x for k, x in {"subject": subject, "session": session}.items() if x is not None}
    columns: dict[str, Any] = pairs_of("--column", column)
    if spikes or unit:
        source = recordings.read_spikes(recording, columns, units=unit, time_unit=time_unit)
    else:
        columns |= {"control": None} if no_control else {}
        source = recordings.read_signal(recording, columns, control=control, time_unit=time_unit)
    if not is_spikes(source):
        source = recordings.preprocess(
            source, low_pass=low_pass or None, bleaching=bleaching, scale=scale
        )
    trials = recordings.responses(
        source,
        moments.assign(**labels),
        window,
        baseline=baseline,
        decay=decay,
        trial_start=trial_start or (),
        skip_incomplete=skip_incomplete,
    )
    inputs = [path for path in (recording, events, control) if path]
    with results_folder(out, inputs) as folder:
        write_extraction(source, trials, folder)
        write_run(
            folder / "run.json",
            options | {"command": "extract", **trials.attrs},
            inputs,
        )
    print(describe(source, trials))
    print(f"\nThe responses are in {out / 'trials.csv'}. Look at {out / 'quality.png'} first.")
