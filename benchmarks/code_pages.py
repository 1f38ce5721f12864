"""How often each library reads a short file as it was written. It is how chardet was chosen.

.tools/bin/uv run --no-project --with chardet,charset-normalizer,chardetng-py,faust-cchardet benchmarks/code_pages.py

The texts are model-written. Each is saved as a table of one row, a table of three rows, and a sentence.
"""

from collections import Counter

import cchardet
import chardet
import chardetng_py
import charset_normalizer

# For each group: the encodings, three places, and a sentence.
SAMPLES = {
    "Western": [
        ("cp1252", "Zürich,Köln,Gießen", "Die Lieferung für März verzögert sich um fünf Tage."),
        ("cp1252", "Besançon,Orléans,Nîmes", "La réunion a été déplacée à jeudi, après le déjeuner."),
        ("cp1252", "Málaga,A Coruña,León", "¿Podrías enviar mañana la información del envío?"),
        ("cp1252", "São Paulo,Belém,Maceió", "A reunião de amanhã começa às três, não às duas."),
        ("cp1252", "Malmö,Västerås,Umeå", "Mötet är flyttat till måndag förmiddag."),
        ("cp1252", "Århus,Køge,Næstved", "Mødet på lørdag er udskudt til næste uge."),
        ("cp1252", "£5,€20,Café", "The “final” price is £40, or €46 at the café."),
    ],
    "Central European": [
        ("cp1250 iso8859-2", "Łódź,Gdańsk,Świnoujście", "Proszę przesłać fakturę do końca miesiąca."),
        ("cp1250 iso8859-2", "Plzeň,České Budějovice,Žďár", "Schůzka se přesouvá na příští čtvrtek."),
        ("cp1250 iso8859-2", "Győr,Pécs,Hódmezővásárhely", "A következő megbeszélés hétfőn délelőtt lesz."),
        ("cp1250 iso8859-2", "Košice,Žilina,Trenčín", "Ďakujeme, objednávku odošleme v najbližších dňoch."),
        ("cp1250 iso8859-2", "Šibenik,Varaždin,Čakovec", "Račun ćemo poslati sljedećeg četvrtka."),
    ],
    "East Asian": [
        ("cp932 euc-jp", "東京,大阪,さいたま", "会議は来週の月曜日に変更になりました。"),
        ("gbk", "北京,上海,广州", "会议改到下周一上午十点举行。"),
        ("big5", "臺北,高雄,新竹", "會議改到下週一上午十點舉行。"),
        ("cp949", "서울,부산,대구", "회의는 다음 주 월요일로 변경되었습니다."),
    ],
}
UNICODE = ("utf-8", "utf-8-sig", "utf-16")


def with_chardet(data):
    """As `core/encoding.py` calls it."""
    eras = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
    found = chardet.detect(data, encoding_era=eras, max_bytes=len(data), prefer_superset=False, compat_names=False)
    return data.decode(found["encoding"])


READERS = {
    "chardet": with_chardet,
    "charset-normalizer": lambda data: str(charset_normalizer.from_bytes(data).best()),
    "chardetng-py": lambda data: data.decode(chardetng_py.detect(data, allow_utf8=True)),
    "faust-cchardet": lambda data: data.decode(cchardet.detect(data)["encoding"]),
}


def texts(places, sentence):
    rows = [f"{place},{number}\r\n" for number, place in enumerate(places.split(","), 1)]
    header = "city,orders\r\n"
    return [header + rows[0], header + "".join(rows), sentence]


def files():
    for group, samples in SAMPLES.items():
        for encodings, places, sentence in samples:
            for text in texts(places, sentence):
                for encoding in encodings.split():
                    yield group, text, text.encode(encoding)
                for encoding in UNICODE:
                    yield "Unicode", text, text.encode(encoding)


def reads_back(reader, data, text):
    try:
        return reader(data) == text
    except (UnicodeError, LookupError, TypeError):  # it named no encoding, or one that does not fit
        return False


if __name__ == "__main__":
    groups = [*SAMPLES, "Unicode"]
    totals = Counter(group for group, _, _ in files())
    print("| Library |", " | ".join(f"{group}, of {totals[group]}" for group in groups), "|")
    print("|---|---|---|---|---|")
    for name, reader in READERS.items():
        right = Counter(group for group, text, data in files() if reads_back(reader, data, text))
        print(f"| {name} |", " | ".join(str(right[group]) for group in groups), "|")
