"""Services and functions that turn tables into a table, and the nodegroups that query and ingest around them."""
