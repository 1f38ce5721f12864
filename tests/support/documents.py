"""The same small table, as documents of several formats."""

import datetime
import io

SALES = [["Region", "Amount", "Sold on"], ["Zürich", 1200.5, "2027-03-14"], ["South", 80, "2027-01-02"]]


def workbook():
    import openpyxl

    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["Quarterly sales"])
    sheet.merge_cells("A1:C1")
    sheet.append([])
    sheet.append([None, *SALES[0]])
    for region, amount, day in SALES[1:]:
        sheet.append([None, region, amount, datetime.date.fromisoformat(day)])
    sheet.append([None, "Total", 1280.5])
    book.create_sheet("Empty")
    book.save(data := io.BytesIO())
    return data.getvalue()


def pdf(password=None):
    import fpdf

    (document := fpdf.FPDF()).add_page()
    document.set_font("helvetica")
    document.cell(text="The quokka clause applies.", new_x="LMARGIN", new_y="NEXT")
    document.ln(10)
    with document.table([list(map(str, row)) for row in SALES]):
        pass
    if password:
        document.set_encryption(password, password)
    return bytes(document.output())
