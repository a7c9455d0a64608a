"""What a query can match, and under which conditions. It knows no kind of source."""
