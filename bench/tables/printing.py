"""Has Chromium and LibreOffice print grids to PDF, one to a page, and makes scans of those pages."""

import shutil
import subprocess
from html import escape
from typing import NamedTuple

import numpy as np
import openpyxl
import pypdfium2
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from PIL import Image, ImageFilter
from playwright.sync_api import sync_playwright
from reportlab.lib.utils import simpleSplit

PROSE = (
    "The committee met in the spring to go through the accounts of the harbour, and it found them in good "
    "order. The figures on this page come from the office of the clerk, who will answer questions about them "
    "in writing within ten working days."
)
SHADE = "DDE6F0"


class Cell(NamedTuple):
    text: str
    span: int
    align: str
    sides: str
    """The first letters of the sides that have a rule."""
    is_shaded: bool
    is_name: bool


def cells_of(grid, style):
    """Returns the rows of cells as every program is to set them."""
    lines = [grid.groups] * bool(grid.groups) + [
        [(text, 1) for text in row] for row in [grid.columns, *grid.rows]
    ]
    names = 1 + bool(grid.groups)

    def cell(number, column, text, span):
        align = style.figures if column in grid.figures else "left"
        if number < names:
            align = "center" if span > 1 else align if style.names == "like cells" else style.names
        frame = "t" * (number == 0) + "b" * (number in (names - 1, len(lines) - 1) or span > 1)
        sides = {"grid": "tblr", "rows": "b", "header": frame, "columns": frame + "lr", "none": ""}[
            style.rules
        ]
        is_shaded = {
            "none": False,
            "header": number < names,
            "stripes": number >= names and (number - names) % 2 == 0,
        }
        return Cell(text, span, align, sides, is_shaded[style.shade], number < names)

    return [
        [cell(number, column, *one) for column, one in enumerate(line)] for number, line in enumerate(lines)
    ]


def widths_of(grid, style):
    return [style.width * width / sum(grid.widths) for width in grid.widths]


def rules_of(cell):
    return [side for side in ("top", "bottom", "left", "right") if side[0] in cell.sides]


def write_html(path, grids, style):
    def td(cell):
        css = [f"text-align:{cell.align}", *(f"border-{side}:0.6pt solid #333" for side in rules_of(cell))]
        css += [f"background:#{SHADE}"] * cell.is_shaded + ["font-weight:bold"] * cell.is_name
        text = escape(cell.text)
        if style.signs_apart and text.startswith("$ "):
            text = f'<span style="float:left">$</span>{text[2:]}'
        return f'<td colspan="{cell.span}" style="{";".join(css)}">{text}</td>'

    pages = [
        f"<section><p>{PROSE}</p><h4>Table {number}. Figures of the year</h4><table>"
        + "".join(f'<col style="width:{width}pt">' for width in widths_of(grid, style))
        + "".join(f"<tr>{''.join(map(td, row))}</tr>" for row in cells_of(grid, style))
        + f"</table><p>{PROSE}</p></section>"
        for number, grid in enumerate(grids, 1)
    ]
    path.write_text(
        f"<!doctype html><meta charset=utf-8><style>@page{{size:A4;margin:50pt}}section{{break-before:page}}"
        f"body{{font:{style.size}pt/{style.leading} '{style.font}';print-color-adjust:exact}}"
        f"table{{border-collapse:collapse;table-layout:fixed;width:{style.width}pt;font:inherit}}"
        f"td{{padding:{style.padding}pt 5pt;vertical-align:{style.vertical}}}</style>{''.join(pages)}"
    )


def write_fodt(path, grids, style):
    styles = {}

    def named(family, properties):
        return styles.setdefault((family, properties), f"s{len(styles)}")

    def paragraph(text, more="", is_bold=False):
        font = f'fo:font-family="{style.font}" fo:font-size="{style.size}pt"'
        font += ' fo:font-weight="bold"' * is_bold
        name = named("paragraph", f"<style:paragraph-properties {more}/><style:text-properties {font}/>")
        return f'<text:p text:style-name="{name}">{escape(text)}</text:p>'

    def td(cell):
        look = [f'fo:border-{side}="0.5pt solid #000000"' for side in rules_of(cell)]
        look += [f'fo:padding-{side}="{style.padding}pt"' for side in ("top", "bottom")]
        look += [f'fo:padding-left="5pt" fo:padding-right="5pt" style:vertical-align="{style.vertical}"']
        look += [f'fo:background-color="#{SHADE}"'] * cell.is_shaded
        name = named("table-cell", f"<style:table-cell-properties {' '.join(look)}/>")
        text = paragraph(cell.text, f'fo:text-align="{cell.align}"', cell.is_name)
        span = f'table:number-columns-spanned="{cell.span}"'
        own = f'<table:table-cell table:style-name="{name}" {span}>{text}</table:table-cell>'
        return own + "<table:covered-table-cell/>" * (cell.span - 1)

    def column(width):
        name = named("table-column", f'<style:table-column-properties style:column-width="{width}pt"/>')
        return f'<table:table-column table:style-name="{name}"/>'

    whole = named(
        "table",
        f'<style:table-properties style:width="{style.width}pt" table:align="left" '
        'table:border-model="collapsing"/>',
    )
    body = "".join(
        paragraph(PROSE, 'fo:break-before="page"')
        + paragraph(f"Table {number}. Figures of the year", 'fo:margin-top="10pt" fo:margin-bottom="4pt"')
        + f'<table:table table:style-name="{whole}">{"".join(map(column, widths_of(grid, style)))}'
        + "".join(
            f"<table:table-row>{''.join(map(td, row))}</table:table-row>" for row in cells_of(grid, style)
        )
        + "</table:table>"
        + paragraph(PROSE, 'fo:margin-top="8pt"')
        for number, grid in enumerate(grids, 1)
    )
    spaces = {name: name for name in ("office", "style", "text", "table")} | {"fo": "xsl-fo-compatible"}
    declared = " ".join(
        f'xmlns:{a}="urn:oasis:names:tc:opendocument:xmlns:{b}:1.0"' for a, b in spaces.items()
    )
    defined = "".join(
        f'<style:style style:name="{name}" style:family="{a}">{b}</style:style>'
        for (a, b), name in styles.items()
    )
    path.write_text(
        f'<?xml version="1.0" encoding="UTF-8"?><office:document {declared} office:version="1.3" '
        f'office:mimetype="application/vnd.oasis.opendocument.text"><office:automatic-styles>{defined}'
        f"</office:automatic-styles><office:body><office:text>{body}</office:text></office:body></office:document>"
    )


def write_xlsx(path, grids, style):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for grid in grids:
        sheet = book.create_sheet()
        sheet.sheet_properties.pageSetUpPr = openpyxl.worksheet.properties.PageSetupProperties(fitToPage=True)
        for letter, width in zip("ABCDEFGHIJ", widths_of(grid, style), strict=False):
            sheet.column_dimensions[letter].width = width / 5.6
        for number, row in enumerate(cells_of(grid, style), 1):
            column, widths = 1, widths_of(grid, style)
            lines = max(
                len(simpleSplit(cell.text, "Helvetica", style.size, 0.9 * width * cell.span))
                for cell, width in zip(row, widths, strict=False)
            )
            sheet.row_dimensions[number].height = 1.2 * style.size * lines + 2
            for cell in row:
                own = sheet.cell(number, column, cell.text)
                own.font = Font(name=style.font, size=style.size, bold=cell.is_name)
                own.alignment = Alignment(
                    cell.align, style.vertical.replace("middle", "center"), wrap_text=True
                )
                own.border = Border(**dict.fromkeys(rules_of(cell), Side("thin")))
                own.fill = PatternFill("solid" if cell.is_shaded else None, SHADE)
                if cell.span > 1:
                    sheet.merge_cells(None, number, column, number, column + cell.span - 1)
                column += cell.span
    book.save(path)


def printed(folder, jobs):
    """Prints each style's grids, and returns the PDFs."""
    paths, office = [folder / f"{style.name}.pdf" for style, _ in jobs], []
    for (style, grids), path in zip(jobs, paths, strict=True):
        suffix, write = {
            "chromium": (".html", write_html),
            "writer": (".fodt", write_fodt),
            "calc": (".xlsx", write_xlsx),
        }[style.program]
        write(source := path.with_suffix(suffix), grids, style)
        if style.program != "chromium":
            office.append(source)
    command = [
        "soffice",
        f"-env:UserInstallation={(folder / 'profile').as_uri()}",
        "--headless",
        "--convert-to",
        "pdf",
    ]
    subprocess.run([*command, "--outdir", folder, *office], check=True, capture_output=True)
    _print_in_chromium(
        [path for (style, _), path in zip(jobs, paths, strict=True) if style.program == "chromium"]
    )
    return paths


def _print_in_chromium(paths):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for path in paths:
            page.set_content(path.with_suffix(".html").read_text())
            page.pdf(path=path, prefer_css_page_size=True, print_background=True)


def scanned(path, pages, random):
    """Saves those pages as a PDF of grey JPEGs at 150 or 200 dpi, tilted, blurred and noisy."""
    dpi, pdf, images = random.choice([150, 200]), pypdfium2.PdfDocument(path), []
    for page in pages:
        image = pdf[page].render(scale=dpi / 72, grayscale=True).to_pil().convert("L")
        image = image.rotate(random.uniform(-1.5, 1.5), Image.Resampling.BICUBIC, fillcolor=255)
        pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.5))) * 0.9 + 12
        pixels += np.random.default_rng(page).normal(0, 4, pixels.shape)
        images.append(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))
    scan = path.with_name(f"{path.stem} scan.pdf")
    images[0].save(scan, save_all=True, append_images=images[1:], resolution=dpi, quality=60)
    return scan
