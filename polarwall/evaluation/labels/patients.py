"""Which cases are of one patient, and which patients a bundle has learned from."""

import hashlib
import json
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from polarwall.core.scan import Scan
from polarwall.evaluation.labels.case import Case
from polarwall.outputs.tables import fingerprint
from polarwall.reading.damage import refusing_damage

RECORD = "training.json"
HELD_OUT_SHARE = 0.2


def marks_of(scan: Scan, stated: str | None) -> tuple[str, ...]:
    """A stated patient takes the place of the headers', which an anonymiser may have made all the same."""
    header = next(iter(scan.source.images), None)
    known = f"{header.PatientID} {header.PatientBirthDate}" if header and header.PatientID else None
    patient = stated or known
    return (fingerprint(scan), *([patient.strip().casefold()] if patient else []))


def numbered(cases: Sequence[Case]) -> tuple[Case, ...]:
    groups = DisjointSet(mark for case in cases for mark in case.marks)
    for case in cases:
        groups.merge(case.marks[0], case.marks[-1])
    numbers: dict[str, int] = {}
    return tuple(replace(case, patient=numbers.setdefault(groups[case.marks[0]], len(numbers) + 1)) for case in cases)


@dataclass(frozen=True)
class Learned:
    """Salted digests of the marks of the cases that a bundle was trained on. A bundle holds no more of them."""

    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    digests: tuple[str, ...] = ()

    @staticmethod
    def by(bundle: Path | None) -> "Learned":
        if bundle is None or not (bundle / RECORD).exists():
            return Learned()
        with refusing_damage(bundle / RECORD):
            learned = json.loads((bundle / RECORD).read_bytes())["learned_from"]
            return Learned(str(learned["salt"]), tuple(learned["digests"]))

    def adding(self, cases: Iterable[Case]) -> "Learned":
        added = {_digest(mark, self.salt) for case in cases for mark in case.marks}
        return replace(self, digests=tuple(sorted(added.union(self.digests))))

    def patients_among(self, cases: Iterable[Case]) -> set[int]:
        known = set(self.digests)
        return {case.patient for case in cases if known and any(_digest(m, self.salt) in known for m in case.marks)}


@lru_cache(maxsize=4096)
def _digest(mark: str, salt: str) -> str:
    """Slow on purpose, since patient IDs are short enough to guess."""
    return hashlib.scrypt(mark.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=16).hex()


def held_out_patients(cases: Sequence[Case], learned: Learned) -> set[int]:
    """By their voxels, so the split is as good as random, and renaming a case does not change it.

    None is a patient whom the starting weights know, and one is always left to learn from.
    """
    known = learned.patients_among(cases)
    patients = list(dict.fromkeys(case.patient for case in sorted(cases, key=lambda case: case.marks[0])))
    count = min(int(np.ceil(HELD_OUT_SHARE * len(patients))), len(patients) - 1)
    return set([patient for patient in patients if patient not in known][:count])
