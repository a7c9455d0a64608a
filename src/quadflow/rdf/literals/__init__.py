"""The one parser of numbers and dates.

`numbers` and `moments` read one value and need no Polars. `columns` reads whole columns in machine spelling.
`conventions` reads columns as people write them, and decides what `1,234` and `03/04/2024` mean in a file.
"""
