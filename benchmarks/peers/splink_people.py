"""Links the people of left.nt and right.nt with Splink and a hand-written model, and prints each one's best link."""

import duckdb
import splink.comparison_library as cl
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

connection = duckdb.connect()
database = DuckDBAPI(connection)
for side in ("left", "right"):
    connection.execute(rf"""
        CREATE TABLE {side}_people AS
        WITH lines AS (
            SELECT regexp_extract(line, '^(\S+) <\S+/(\w+)> "(.*)" \.$', ['s', 'p', 'o']) AS triple
            FROM read_csv('{side}.nt', columns = {{'line': 'VARCHAR'}}, delim = '\t', quote = '', header = false)
        ), people AS (
            SELECT triple.s AS unique_id,
                   lower(any_value(triple.o) FILTER (triple.p = 'name')) AS name,
                   (any_value(triple.o) FILTER (triple.p = 'born'))::INTEGER AS born
            FROM lines WHERE triple.s != '' GROUP BY 1
        )
        SELECT *, split_part(name, ' ', 1) AS first, split_part(name, ' ', 2) AS last FROM people
    """)

years = cl.CustomComparison(
    output_column_name="born",
    comparison_levels=[
        {"sql_condition": "born_l IS NULL OR born_r IS NULL", "is_null_level": True},
        {"sql_condition": "born_l = born_r"},
        {"sql_condition": "abs(born_l - born_r) <= 1"},
        {"sql_condition": "abs(born_l - born_r) <= 5"},
        {"sql_condition": "ELSE"},
    ],
)
settings = SettingsCreator(
    link_type="link_only",
    comparisons=[cl.LevenshteinAtThresholds("first", [1, 2]), cl.LevenshteinAtThresholds("last", [1, 2]), years],
    blocking_rules_to_generate_predictions=[
        block_on("first"),
        block_on("last"),
        block_on("born", "substr(name, 1, 3)"),
        block_on("born", "right(name, 3)"),
    ],
)
linker = Linker([database.register(f"{side}_people") for side in ("left", "right")], settings)
linker.training.estimate_probability_two_random_records_match([block_on("name")], recall=0.2)
linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
for column in ("first", "last"):
    linker.training.estimate_parameters_using_expectation_maximisation(block_on(column))
pairs = linker.inference.predict(threshold_match_probability=0.5).physical_name
best = connection.execute(f"SELECT unique_id_l, arg_max(unique_id_r, match_weight) FROM {pairs} GROUP BY 1").fetchall()
print("".join(f"{source} <http://www.w3.org/2002/07/owl#sameAs> {target} .\n" for source, target in best), end="")
