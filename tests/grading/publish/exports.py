"""Sheets as each LMS exports them, with made-up students, and the names of their uploads.

In each, Ada and Zoë have handed in and Cy has not. `{ada}` and `{zoe}` are where their marks go.
`back` is the sheet to import: its header, Ada's row and Zoë's.
"""

from typing import NamedTuple


class Sheet(NamedTuple):
    text: str
    uploads: tuple[str, str]  # The start of Ada's files' names, and of Zoë's.
    back: tuple[str, str, str]
    marks: tuple[str, str]  # For 100 and 85 out of 100.
    column: str | None = None
    encoding: str = "utf-8"

    def data(self, ada="", zoe=""):
        return self.text.format(ada=ada, zoe=zoe).encode(self.encoding)

    def changed(self, old, new):
        assert old in self.text
        return self._replace(text=self.text.replace(old, new))

    def filled(self, ada="", zoe=""):
        rows = [
            row.format(mark) for row, mark in zip(self.back[1:], (ada, zoe), strict=True) if mark
        ]
        end = "\r\n" if "\r" in self.text else "\n"
        return "".join(line + end for line in (self.back[0], *rows)).encode(self.encoding)


CANVAS = ("quillada_LATE_4101_90017_", "obrienzoë_4102_90018_")
MOODLE = ("Ada Quill_7301_assignsubmission_file/", "Zoë O'Brien_7302_assignsubmission_file/")
BLACKBOARD = tuple(f"Streams_{each}_attempt_2026-03-02-14-05-09_" for each in ("aquill", "zob"))
BRIGHTSPACE = (
    "152711-351765 - Ada Quill - May 18, 2025 1224 PM/",
    "152712-351765 - Zoë O'Brien - May 18, 2025 100 PM/",
)
SHEETS = {
    "canvas": Sheet(
        "Student,ID,SIS User ID,SIS Login ID,Section,Essay (77),Streams (78),Current Score\n"
        ",,,,,,Manual Posting,\n"
        "    Points Possible,,,,,10.00,30.00,(read only)\n"
        '"Quill, Ada",4101,0071,aquill,A,9.50,{ada},95.00\n'
        '"O\'Brien, Zoë",4102,0072,zob,A,EX,{zoe},\n'
        '"Li, Cy",4103,0073,cli,"A, and B",,,\n',
        CANVAS,
        (
            "Student,ID,SIS User ID,SIS Login ID,Section,Streams (78)",
            '"Quill, Ada",4101,0071,aquill,A,{}',
            '"O\'Brien, Zoë",4102,0072,zob,A,{}',
        ),
        ("30", "25.5"),
        "streams",
    ),
    "canvas in German": Sheet(
        "LastName;FirstName;ID;SIS Login ID;Section;Streams (78);Final Score\r\n"
        "    Points Possible;;;;;30,00;(schreibgeschützt)\r\n"
        "Quill;Ada;4101;aquill;A;{ada};0,00\r\n"
        "O'Brien;Zoë;4102;zob;A;{zoe};0,00\r\n"
        "Li;Cy;4103;cli;A;;0,00\r\n",
        CANVAS,
        (
            "LastName;FirstName;ID;SIS Login ID;Section;Streams (78)",
            "Quill;Ada;4101;aquill;A;{}",
            "O'Brien;Zoë;4102;zob;A;{}",
        ),
        ("30", "25,5"),
        encoding="utf-8-sig",
    ),
    "moodle": Sheet(
        'Identifier,"Full name","Email address",Status,Group,Grade,"Maximum grade",'
        '"Grade can be changed","Last modified (submission)","Online text",'
        '"Last modified (grade)","Feedback comments"\n'
        '"Participant 7301","Ada Quill",ada@example.org,Submitted,"Team A",{ada},30.00,Yes,'
        '"Monday, 2 March 2026, 2:05 PM","<p>two\n""lines""</p>",-,\n'
        '"Participant 7302","Zoë O\'Brien",zob@example.org,Submitted,"Team A",{zoe},30.00,Yes,'
        '"Monday, 2 March 2026, 3:05 PM",,-,\n'
        '"Participant 12","Cy Li",cli@example.org,"No submission","Team B",,30.00,Yes,-,,-,\n',
        MOODLE,
        (
            "Identifier,Full name,Grade,Last modified (grade)",
            "Participant 7301,Ada Quill,{},-",
            "Participant 7302,Zoë O'Brien,{},-",
        ),
        ("30", "25.5"),
        encoding="utf-8-sig",
    ),
    "moodle in French": Sheet(
        'Identifiant,"Nom complet","Adresse de courriel",Statut,Note,"Note maximale",'
        '"La note peut être modifiée","Dernière modification (travail remis)",'
        '"Dernière modification (note)",Commentaires\n'
        'Participant7301,"Ada Quill",ada@example.org,Remis,{ada},"30,00",Oui,'
        '"lundi 2 mars 2026, 14:05",-,Bien\n'
        'Participant7302,"Zoë O\'Brien",zob@example.org,Remis,{zoe},"30,00",Oui,'
        '"lundi 2 mars 2026, 15:05",-,\n'
        'Participant7303,"Cy Li",cli@example.org,"Pas de travail remis",,"30,00",Oui,-,-,\n',
        MOODLE,
        (
            "Identifiant,Nom complet,Note,Dernière modification (note)",
            "Participant7301,Ada Quill,{},-",
            "Participant7302,Zoë O'Brien,{},-",
        ),
        ("30", '"25,5"'),
    ),
    "moodle's gradebook": Sheet(
        '"First name","Last name","ID number","Email address","Assignment: Streams (Real)",'
        '"Course total (Real)","Last downloaded from this course"\n'
        "Ada,Quill,0071,ada@example.org,{ada},-,1772460309\n"
        "Zoë,O'Brien,0072,zob@example.org,{zoe},-,1772460309\n"
        "Cy,Li,0073,cli@example.org,-,-,1772460309\n",
        MOODLE,
        (
            '"First name","Last name","ID number","Email address","Assignment: Streams (Real)",'
            '"Last downloaded from this course"',
            '"Ada","Quill","0071","ada@example.org","{}","1772460309"',
            '"Zoë","O\'Brien","0072","zob@example.org","{}","1772460309"',
        ),
        ("30", "25.5"),
        "Streams=30",
    ),
    "blackboard": Sheet(
        '"Last Name","First Name","Username","Student ID","Last Access","Availability",'
        '"Total [Total Pts: up to 30 Score] |900","Streams [Total Pts: 30 Score] |901"\r\n'
        '"Quill","Ada","aquill","0071","2026-03-02 14:05:09","Yes","","{ada}"\r\n'
        '"O\'Brien","Zoë","zob","0072","2026-03-02 14:05:09","Yes","","{zoe}"\r\n'
        '"Li","Cy","cli","0073","","Yes","",""\r\n',
        BLACKBOARD,
        (
            '"Last Name","First Name","Username","Student ID","Streams [Total Pts: 30 Score] |901"',
            '"Quill","Ada","aquill","0071","{}"',
            '"O\'Brien","Zoë","zob","0072","{}"',
        ),
        ("30", "25.5"),
        encoding="utf-8-sig",
    ),
    "blackboard in Dutch, with tabs": Sheet(
        "Achternaam\tVoornaam\tGebruikersnaam\tStudent-ID\t"
        "Streams [Totaal aantal punten: 30 Score] |901\t"
        "Essay [Totaal aantal punten: 9 Score] |902\n"
        "Quill\tAda\taquill\t0071\t{ada}\t7,50\n"
        "O'Brien\tZoë\tzob\t0072\t{zoe}\t\n"
        "Li\tCy\tcli\t0073\t\t\n",
        BLACKBOARD,
        (
            "Achternaam\tVoornaam\tGebruikersnaam\tStudent-ID\t"
            "Streams [Totaal aantal punten: 30 Score] |901",
            "Quill\tAda\taquill\t0071\t{}",
            "O'Brien\tZoë\tzob\t0072\t{}",
        ),
        ("30", "25,5"),
        "901",
        "utf-16",
    ),
    "brightspace": Sheet(
        "OrgDefinedId,Username,Last Name,First Name,"
        "Streams Points Grade <Numeric MaxPoints:30 Weight:10>,End-of-Line Indicator\r\n"
        "#0071,#aquill,Quill,Ada,{ada},#\r\n"
        "#0072,#zob,O'Brien,Zoë,{zoe},#\r\n"
        "#0073,#cli,Li,Cy,,#\r\n",
        BRIGHTSPACE,
        (
            "OrgDefinedId,Username,Last Name,First Name,"
            "Streams Points Grade <Numeric MaxPoints:30 Weight:10>,End-of-Line Indicator",
            "#0071,#aquill,Quill,Ada,{},#",
            "#0072,#zob,O'Brien,Zoë,{},#",
        ),
        ("30", "25.5"),
    ),
}
