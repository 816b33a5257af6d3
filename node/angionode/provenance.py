"""Where a run came from: its patient, study, series, time and view."""

import hashlib
from dataclasses import dataclass


@dataclass(frozen=True)
class Provenance:
    """Header values as text, empty or None where the header has none. It is `source` in result.json.

    Dates are ISO 8601, and `acquired` is a date with a time. Angles are in degrees: LAO and cranial are positive.
    """

    patient_id: str = ""
    issuer_of_patient_id: str = ""
    patient_name: str = ""
    patient_birth_date: str = ""
    accession_number: str = ""
    study_instance_uid: str = ""
    study_date: str = ""
    series_instance_uid: str = ""
    series_number: int | None = None
    sop_instance_uid: str = ""
    instance_number: int | None = None
    acquired: str = ""
    primary_angle: float | None = None
    secondary_angle: float | None = None

    @property
    def written_name(self) -> str:
        """The patient's name as a person writes it, family name first: "Yamada Tarou (山田 太郎, やまだ たろう)"."""
        groups: list[str] = []
        for group in self.patient_name.split("="):
            family, given, middle, prefix, suffix = [*group.split("^", 4), "", "", "", ""][:5]
            groups += filter(None, [" ".join(" ".join((prefix, family, given, middle, suffix)).split())])
        return f"{groups[0]} ({', '.join(groups[1:])})" if groups[1:] else "".join(groups)

    @property
    def view(self) -> str:
        """The angles as a cardiologist writes them, such as "RAO 30 CAU 20"."""
        sides = ((self.primary_angle, "LAO", "RAO"), (self.secondary_angle, "CRA", "CAU"))
        return " ".join(f"{minus if a < 0 else plus} {abs(a):.0f}" for a, plus, minus in sides if a is not None)

    @property
    def study_key(self) -> str:
        """24 hex digits, equal for the runs of one Study Instance UID under one patient."""
        name = self.patient_name.replace("^", " ").replace("=", " ").casefold().split()
        patient = (self.patient_id, self.issuer_of_patient_id, name, self.patient_birth_date)
        return hashlib.sha256(ascii((self.study_instance_uid, patient)).encode()).hexdigest()[:24]
