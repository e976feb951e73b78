"""Frame-by-frame rows joined into events that people can read."""

import csv
import io
from collections.abc import Sequence

import numpy as np

from seldbench.events import FRAMES_PER_SECOND, Events
from seldbench.geometry import to_angles, to_vectors
from seldbench.results.display import spreadsheet_text

_LONGEST_GAP = 2  # frames
_LEAST_COSINE = np.cos(np.radians(45))


def event_list(events: Events, classes: Sequence[str]) -> str:
    """Tab-separated. A row goes on with the nearest event of its class that has only just paused."""
    vectors, frames, labels = to_vectors(events.azimuth, events.elevation), events.frame.tolist(), events.label.tolist()
    joined: list[list[int]] = []
    going: list[list[int]] = []
    for row in np.argsort(events.frame, kind="stable").tolist():
        going = [rows for rows in going if frames[row] - frames[rows[-1]] <= _LONGEST_GAP + 1]
        free = [rows for rows in going if labels[rows[-1]] == labels[row] and frames[rows[-1]] < frames[row]]
        cosines = [vectors[rows[-1]] @ vectors[row] for rows in free]
        if max(cosines, default=0) > _LEAST_COSINE:
            free[cosines.index(max(cosines))].append(row)
        else:
            joined.append([row])
            going.append(joined[-1])
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(["class", "onset", "offset", "azimuth", "elevation"])
    for rows in joined:
        times = frames[rows[0]] / FRAMES_PER_SECOND, (frames[rows[-1]] + 1) / FRAMES_PER_SECOND
        angles = (round(float(angle)) for angle in to_angles(vectors[rows].sum(0)))
        writer.writerow([spreadsheet_text(classes[labels[rows[0]]]), *times, *angles])
    return text.getvalue()
