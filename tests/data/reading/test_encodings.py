"""Text in Unicode and in the code pages that spreadsheets save."""

import pytest

import nblab as nl

WORDS = {
    "cp1250": "miejscowość Płock Łódź Gdańsk Częstochowa Białystok Poznań",
    "cp1251": "город Москва Казань Омск Тверь Самара",
    "gbk": "城市 北京 上海 广州 深圳 成都",
    "cp932": "都市 東京 大阪 名古屋 さっぽろ ①横浜",
    "cp1252": "Größe München Köln Orléans Málaga Zoë’s",
    "cp1253": "πόλη Αθήνα Πάτρα Λάρισα Βόλος",
    "cp949": "도시 서울 부산 대구 인천",
}


def text_of(words, rows=90):
    name, *labels = words.split()
    column = [labels[i % len(labels)] for i in range(rows)]
    text = f"{name};n\n" + "".join(f"{label};{i}\n" for i, label in enumerate(column))
    return text, {name: column, "n": list(range(rows))}


@pytest.mark.parametrize("encoding", WORDS)
def test_a_code_page_is_detected_and_told_of(table, encoding):
    text, expected = text_of(WORDS[encoding])
    assert table(text.encode(encoding)) == expected
    assert "pass encoding=" in nl.read(text.encode(encoding)).source.notes[0]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_unicode(table, encoding):
    text, expected = text_of("Größe Płock Москва 北京", rows=3)
    assert table(text.encode(encoding)) == expected
    assert not nl.read(text.encode(encoding)).source.notes


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_letter_far_down(table, encoding):
    text = "name,n\n" + "Ann,1\n" * 50_000 + "José,2\n"
    assert table(text.encode(encoding))["name"][-1] == "José"


@pytest.mark.parametrize("cell", ["£{}", "{} £", "{} €", "{} µg", "{}°C"])
@pytest.mark.parametrize("rows", [40, 3000])
def test_a_western_sign_is_not_taken_for_a_letter(table, cell, rows):
    text = "item,price\n" + "".join(f"tea,{cell.format(i)}\n" for i in range(rows))
    assert table(text.encode("cp1252"))["price"] == list(range(rows))


def test_a_named_encoding_wins(table, advice):
    content = "town,n\nTřebíč,1\n".encode("cp1250")
    assert table(content, encoding="cp1250")["town"] == ["Třebíč"]
    advice(content, "line 2: this is not utf-8 text", encoding="utf-8")
