"""Files as users' programs save them, and what the public API makes of one."""

import datetime
import io
import zipfile
from xml.sax.saxutils import escape

import openpyxl
import xlwt

import quadflow
from support.projects import short


def built(project, name="data"):
    """The statements of a spec's dataset after a run through the public API."""
    public = quadflow.Project(project.root)
    public.run(name)
    public.export(name, exported := project.root / ".quadflow" / "export.nq")
    return {short(line) for line in exported.read_text().split("\n") if line}


def mapped(project, file, content, properties=("name",), node="ex:{id}", **keys):
    """The statements that one file gives. Properties are given by their fields, or as a spec has them."""
    project.write(file, content)
    if not isinstance(properties, dict):
        properties = {f"ex:{field.replace(' ', '_')}": field for field in properties}
    project.mapping([file], {"node": node, "properties": properties}, **keys)
    return built(project)


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def edited_zip(content, member, old, new):
    archive = zipfile.ZipFile(io.BytesIO(content))
    files = {name: archive.read(name) for name in archive.namelist()}
    assert old in files[member]
    return zipped(files | {member: files[member].replace(old, new)})


def xlsx(rows, formats=None, merges=()):
    """`formats` has number formats by (row, column), and a merge is (first row, last row, first, last column)."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for (row, column), code in (formats or {}).items():
        book.active.cell(row + 1, column + 1).number_format = code
    for top, bottom, left, right in merges:
        book.active.merge_cells(start_row=top + 1, end_row=bottom + 1, start_column=left + 1, end_column=right + 1)
    book.save(content := io.BytesIO())
    return content.getvalue()


def xls(rows, formats=None, merges=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sheet", cell_overwrite_ok=True)
    usual = {datetime.date: "yyyy-mm-dd", datetime.datetime: "yyyy-mm-dd h:mm", datetime.time: "h:mm"}
    for merge in merges:
        sheet.merge(*merge)
    for position, row in enumerate(rows):
        for column, value in enumerate(row):
            code = (formats or {}).get((position, column)) or usual.get(type(value), "General")
            if value == "#DIV/0!":
                sheet.row(position).set_cell_error(column, value)
            elif value is not None:
                sheet.write(position, column, value, xlwt.easyxf(num_format_str=code))
    book.save(content := io.BytesIO())
    return content.getvalue()


def ods(rows, formats=None, merges=()):
    spans = {(top, left): bottom - top + 1 for top, bottom, left, _ in merges}
    lines = []
    for position, row in enumerate(rows):
        cells = []
        for column, value in enumerate(row):
            attributes, shown = _ods_value(value, (formats or {}).get((position, column), ""))
            if (position, column) in spans:
                attributes += f' table:number-rows-spanned="{spans[position, column]}"'
            paragraphs = "".join(f"<text:p>{escape(line)}</text:p>" for line in shown.splitlines())
            cells.append(f"<table:table-cell {attributes}>{paragraphs}</table:table-cell>")
        lines.append(f"<table:table-row>{''.join(cells)}</table:table-row>")
    # LibreOffice states the rest of the sheet too.
    rest = '<table:table-cell table:number-columns-repeated="16384"/>'
    lines.append(f'<table:table-row table:number-rows-repeated="1048000">{rest}</table:table-row>')
    return ods_of(f'<table:table table:name="Sheet">{"".join(lines)}</table:table>')


def ods_of(tables, styles=""):
    names = ("office", "style", "table", "text")
    spaces = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in names)
    spaces += ' xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"'
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    styles = f"<office:automatic-styles>{styles}</office:automatic-styles>"
    content = f"<office:document-content {spaces}>{styles}{body}</office:document-content>"
    return zipped({"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content})


def _ods_value(value, code):
    if value is None:
        return "", ""
    if value == "#DIV/0!":
        return 'office:value-type="string" office:string-value="" calcext:value-type="error"', value
    if isinstance(value, bool):
        return f'office:value-type="boolean" office:boolean-value="{str(value).lower()}"', str(value).upper()
    if isinstance(value, int | float):
        return f'office:value-type="float" office:value="{value!r}"', str(value).zfill(len(code))
    if isinstance(value, datetime.date):
        return f'office:value-type="date" office:date-value="{value.isoformat()}"', str(value)
    if isinstance(value, datetime.time):
        return f'office:value-type="time" office:time-value="{value:PT%HH%MM%SS}"', str(value)
    return 'office:value-type="string"', value
