"""Where each product serves the SPARQL 1.1 protocols, and what a connection says about its store."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, PositiveFloat, PositiveInt, ValidationError

from quadflow.core.connections import Connection
from quadflow.core.messages import suggest
from quadflow.errors import UsageError
from quadflow.remote.http import READ_SECONDS, HttpClient, base_url

CONNECTION_TYPE = "triple_store"


@dataclass(frozen=True)
class Product:
    """What is particular to one make of store. The defaults are safe for a store of unknown make.

    Paths are relative to the database's address. Without a path, that protocol is not used.
    """

    graph_store: str = ""
    query: str | None = None
    update: str | None = None
    databases: str = ""  # What stands between the server's address and a database's name.
    graph_parameter: tuple[str, str] = ("graph", "{}")
    without_inference: dict[str, str] = field(default_factory=dict)
    has_atomic_put: bool = True
    keeps_duplicates: bool = True  # Whether a triple that is added twice may be held twice.
    can_move: bool = False  # Whether its MOVE is known to lose nothing.
    # The most triples that it can swap in from a staging graph, if that takes far more time and memory than loading.
    most_swapped: int | None = None
    bulk_parameters: dict[str, str] = field(default_factory=dict)  # These make large uploads quicker.
    auth: str | None = None


PRODUCTS = {
    "allegrograph": Product(
        "/statements",
        "",
        "",
        databases="repositories/",
        graph_parameter=("context", "<{}>"),
        without_inference={"infer": "false"},
        has_atomic_put=False,
    ),
    "fuseki": Product("/data", "/query", "/update", keeps_duplicates=False),
    "graphdb": Product(
        "/rdf-graphs/service",
        "",
        "/statements",
        databases="repositories/",
        without_inference={"infer": "false"},
        keeps_duplicates=False,
    ),
    "oxigraph": Product(
        "/store",
        "/query",
        "/update",
        keeps_duplicates=False,
        can_move=True,
        most_swapped=1_000_000,
        bulk_parameters={"no_transaction": ""},
    ),
    "stardog": Product("", "/query", "/update", without_inference={"reasoning": "false"}, keeps_duplicates=False),
    # Readers see a PUT half done, and one that fails leaves the graph destroyed.
    "virtuoso": Product(
        "/sparql-graph-crud-auth",
        "/sparql-auth",
        "/sparql-auth",
        has_atomic_put=False,
        keeps_duplicates=False,
        can_move=True,
        auth="digest",
    ),
}


def _known(name: Any) -> str:
    if (product := str(name).strip().lower()) not in PRODUCTS:
        raise ValueError(f"{name!r} is not a product that quadflow knows.{suggest(product, PRODUCTS)}")
    return product


class StoreOptions(BaseModel):
    """A connection's extra."""

    product: Annotated[str, BeforeValidator(_known)] | None = None
    graph_store_url: str | None = None
    query_url: str | None = None
    update_url: str | None = None
    max_request_bytes: PositiveInt | None = None
    timeout: PositiveFloat = READ_SECONDS
    infers: bool = False


@dataclass(frozen=True)
class Store:
    connection: Connection
    product: Product
    options: StoreOptions
    graph_store_url: str
    query_url: str | None
    update_url: str | None

    @classmethod
    def of(cls, connection: Connection) -> "Store":
        """Without a product, the connection's address is that of a Graph Store endpoint."""
        options, address = _options(connection), base_url(connection)
        product = PRODUCTS[options.product] if options.product else Product()
        virtuoso = PRODUCTS["virtuoso"]
        if address.rstrip("/").endswith(virtuoso.graph_store):  # It is not safe to take for a plain endpoint.
            product, address = virtuoso, address.rstrip("/").removesuffix(virtuoso.graph_store)
        elif options.product:
            database = connection.schema or ""
            if database not in ("", "http", "https") and "/" not in database:
                address = base_url(replace(connection, schema=product.databases + database))
        parts = urlsplit(address)

        def url(stated: str | None, path: str | None) -> str | None:
            if stated or path is None:
                return stated
            return parts._replace(path=parts.path.rstrip("/") + path).geturl() if path else address

        query, update = url(options.query_url, product.query), url(options.update_url, product.update)
        if bool(query) != bool(update):
            raise UsageError(f"The connection {connection.conn_id!r} needs both query_url and update_url, or neither.")
        if product.auth and connection.login and not connection.extra.get("auth"):
            connection = replace(connection, extra=connection.extra | {"auth": product.auth})
        graph_store = url(options.graph_store_url, product.graph_store) or address
        return cls(connection, product, options, graph_store, query, update)

    def ping(self) -> None:
        """Raises unless the store takes the login and answers."""
        http = HttpClient(self.connection)
        if self.query_url:
            http.request("POST", self.query_url, data={"query": "ASK {}"}, is_query=True)
        else:
            http.request("GET", self.graph_store_url, params={"graph": "urn:quadflow:ping"}, allow=(404,))


def _options(connection: Connection) -> StoreOptions:
    try:
        # Airflow's form saves the fields that were left empty.
        options = StoreOptions(**{key: value for key, value in connection.extra.items() if value not in (None, "")})
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ").rstrip(".")
        raise UsageError(f"The connection {connection.conn_id!r}, extra {fault['loc'][0]}: {message}") from None
    if connection.conn_type == CONNECTION_TYPE and not (options.product or options.query_url):
        raise UsageError(
            f"The connection {connection.conn_id!r} names no product. Set it to one of {', '.join(PRODUCTS)}."
        )
    return options
