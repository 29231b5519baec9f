"""The file of a GPU's answers: an .npz that holds a JSON index and all the lanes end to end.

A small file keeps a sample of each case's lanes. For a case that must match exactly it also keeps
a digest of all of them, so it is as strict as the full file and only says less about a mismatch.
"""

import hashlib
import json
from dataclasses import dataclass

import numpy as np

from differences import differing_lanes
from formats import BY_NAME, Values
from tolerances import TOLERANCES, canonical_bits

FILE_VERSION = 1
SAMPLED_EXACT_LANES = 16
SAMPLED_INEXACT_LANES = 256


@dataclass
class Answer:
    lane_count: int
    kept: Values
    digest: str | None = None

    @property
    def kept_lanes(self):
        return sample_lanes(self.lane_count, self.kept.bits.size)


@dataclass
class Recording:
    machine: dict[str, str]
    answers: dict[str, Answer]
    refused: dict[str, str]  # why the GPU gave no answer, by case


def sample_lanes(lane_count, kept_count):
    """The leading lanes, where the edge values are, and others spread over the rest."""
    if kept_count >= lane_count:
        return np.arange(lane_count)
    leading = kept_count * 3 // 8
    spread = kept_count - leading
    return np.r_[:leading, leading + np.arange(spread) * (lane_count - leading) // spread]


def digest(case, values):
    bits = canonical_bits(values, TOLERANCES[case.tolerance])
    return hashlib.sha256(bits[~differing_lanes(case, bits.size)].tobytes()).hexdigest()[:12]


def shrink(recording, cases):
    answers = {}
    for case in cases:
        if full := recording.answers.get(case.name):
            if full.kept.bits.size < full.lane_count:
                raise ValueError("these answers are already a sample")
            tolerance = TOLERANCES[case.tolerance]
            count = SAMPLED_INEXACT_LANES if tolerance.ulps else SAMPLED_EXACT_LANES
            answers[case.name] = Answer(
                full.lane_count,
                full.kept[sample_lanes(full.lane_count, count)],
                None if tolerance.ulps else digest(case, full.kept),
            )
    return Recording(recording.machine, answers, recording.refused)


def save(path, recording):
    index = {
        "version": FILE_VERSION,
        "machine": recording.machine,
        "refused": recording.refused,
        "answers": [
            [name, answer.kept.format.name, answer.lane_count, answer.kept.bits.size, answer.digest]
            for name, answer in recording.answers.items()
        ],
    }
    lanes = b"".join(answer.kept.bits.tobytes() for answer in recording.answers.values())
    with open(path, "wb") as file:
        np.savez_compressed(
            file,
            index=np.frombuffer(json.dumps(index).encode(), np.uint8),
            lanes=np.frombuffer(lanes, np.uint8),
        )


def load(path):
    with np.load(path, allow_pickle=False) as file:
        index, lanes = json.loads(file["index"].tobytes()), file["lanes"].tobytes()
    if index["version"] != FILE_VERSION:
        raise ValueError(f"{path} has version {index['version']}, not {FILE_VERSION}")
    answers, offset = {}, 0
    for name, format_name, lane_count, kept_count, lanes_digest in index["answers"]:
        fmt = BY_NAME[format_name]
        bits = np.frombuffer(lanes, fmt.storage, kept_count, offset).copy()
        answers[name] = Answer(lane_count, Values(fmt, bits), lanes_digest)
        offset += bits.nbytes
    return Recording(index["machine"], answers, index["refused"])
