"""Raw dLight photometry to cue responses and the sensor's kinetics.

Data: Thomas Akam, doi:10.5281/zenodo.10103973, in `data/` of
https://github.com/ThomasAkam/photometry_preprocessing (GPL-3.0).

    python fits/akam_photometry.py m53_NAc_L-2019-11-24-093939.ppd reward_cue_times.npy

The recording may also be a table of time, signal, control, and the cues a table of time, event.
"""

import sys

import numpy as np

import neurorl as nrl

if len(sys.argv) != 3:
    sys.exit(__doc__)
recording = nrl.recordings.read_signal(sys.argv[1])
cues = nrl.recordings.read_events(
    np.load(sys.argv[2]) if sys.argv[2].endswith(".npy") else sys.argv[2]
)
cues = cues.assign(event="cue")

for bleaching in ("high_pass", "exponential"):
    cleaned = nrl.recordings.preprocess(recording, bleaching=bleaching)
    response = nrl.recordings.responses(cleaned, cues)["da_cue"]
    peak = nrl.recordings.align(cleaned, cues).mean().idxmax()
    print(f"With bleaching={bleaching!r}:\n{cleaned}")
    print(
        f"Response to {len(response)} cues: {response.mean():+.2f} z "
        f"(t = {response.mean() / response.sem():.1f}), peaking at {peak:.2f} s\n"
    )

print("One pulse for each cue, so these kinetics are the whole response's, not the sensor's alone:")
print(nrl.recordings.encode(cleaned, cues))
