"""How figures and tables are named, in the main European languages, Chinese, Japanese and Korean."""

import re

_WORDS = {
    "fig": "figure fig. fig figura figur figuur abbildung abb. bild afbeelding illustration "
    "ilustración rysunek rys. obrázek obr. kuva kuvio ábra şekil σχήμα εικόνα рисунок рис. 图 圖 図 그림",
    "tab": "table tab. tab tabelle tableau tabla cuadro tabella tabela quadro tabel tabell tabulka "
    "taulukko táblázat tablo πίνακας таблица таблиця табл. 表 표",
    "cha": "chart 图表 圖表 図表",
    "gra": "graph grafik graphique gráfico gráfica grafico grafiek wykres график",
    "dia": "diagram diagramm diagramme diagrama schaubild schéma диаграмма схема",
    "map": "map karte carte mapa mappa kaart карта",
    "pho": "photo foto фото 写真 照片",
    "exh": "exhibit",
    "pla": "plate",
    "alg": "algorithm algorithmus algorithme algoritmo 算法",
    "lis": "listing",
}
_KINDS = {word.casefold(): kind for kind, words in _WORDS.items() for word in words.split()}
_WORD = "|".join(
    map(
        re.escape,
        sorted({word for words in _WORDS.values() for word in words.split()}, key=len, reverse=True),
    )
)
_NUMBER = r"\s*((?:[A-Z][.-]?)?\d+(?:[.\-－]\d+)*|[IVX]+\b|[A-Z]\b|[一二三四五六七八九十]+)"
# Chinese and Japanese have no space before a word.
REFERENCE = re.compile(rf"(?:\b|(?=[\u3400-\u9fff]))(?i:({_WORD}))s?{_NUMBER}")
# A sentence that begins "Table 2 shows" or "表2は" is none.
CAPTION = re.compile(
    rf"^(?i:({_WORD})){_NUMBER}(?![.\-－]?\d)[a-z]?(?:\s*[:：．|–—-]|\.?\s*$|\.?\s+[^a-zß-öø-ÿа-яα-ω\sはにをのが])",
    re.MULTILINE,
)


def name_of(reference: re.Match[str]) -> tuple[str, str]:
    """Returns a reference's kind and number, which are alike for `Fig. 5` and `Abbildung 5`."""
    number = "".join(str(int(one)) if one.isdecimal() else one for one in reference[2].upper())
    return _KINDS.get(reference[1].casefold(), ""), number.replace("－", "-")
