"""Workbooks from Excel and LibreOffice. Each file format gives sheets of text, which one reader makes tables of."""
