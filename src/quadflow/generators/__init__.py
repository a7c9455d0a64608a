"""Services and functions that turn tables into a table, with the queries before and the ingestion after them."""
