"""ZetaSQL, the reference for BigQuery's SQL, as the client of the real dialect and driver."""

import re
import threading
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
from google.api_core.exceptions import BadRequest
from google.cloud.bigquery import Row, SchemaField
from zetasql import types
from zetasql.api import CatalogBuilder, PreparedQuery
from zetasql.core import ZetaSQLError

from nightly_bandit.data.categorical import batches
from tests.engines.stand_ins import StandIn

_KIND = types.TypeKind
_RENAMED = {"INT64": "INTEGER", "DOUBLE": "FLOAT", "BOOL": "BOOLEAN"}  # as the service names them


class Rows(list):
    num_dml_affected_rows = None

    def __init__(self, rows, schema):
        super().__init__(rows)
        self.schema = schema
        self.total_rows = len(rows)

    def _should_use_bqstorage(self, *_, **__):
        return False


class Client:
    """What the driver asks of a `bigquery.Client`. A table is a CTE of literals."""

    def __init__(self):
        language = types.LanguageOptions.maximum_features()
        language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
        self.options = types.AnalyzerOptions(
            language_options=language, default_timezone="Pacific/Chatham"
        )
        functions = types.ZetaSQLBuiltinFunctionOptions(language_options=language)
        self.catalog = CatalogBuilder("logs").with_builtin_functions(functions).build()
        self.tables = {}
        self.lock = threading.Lock()  # one WebAssembly instance

    def load(self, table, file):
        rows = pyarrow.parquet.read_table(file)
        fields = ", ".join(f"{field.name} {_type(field.type)}" for field in rows.schema)
        values = [f"({', '.join(map(_literal, row.values()))})" for row in rows.to_pylist()]
        self.tables[table] = " UNION ALL ".join(
            f"SELECT * FROM UNNEST(ARRAY<STRUCT<{fields}>>[{', '.join(values[part])}])"
            for part in batches(max(len(values), 1), 200)  # an array may take only 1 MB
        )

    def query_and_wait(self, query, **_):
        named = [name for name in self.tables if re.search(rf"\b(FROM|JOIN) {name}\b", query)]
        if named:
            tables = ", ".join(f"{name} AS ({self.tables[name]})" for name in named)
            query = f"WITH {tables} (\n{query}\n)"
        builder = PreparedQuery.builder().set_analyzer_options(self.options)
        try:
            with self.lock, builder.set_catalog(self.catalog).set_sql(query).prepare() as prepared:
                schema = [_field(column) for column in prepared.columns]
                data = prepared.execute().content.table_data
        except ZetaSQLError as error:
            raise BadRequest(str(error), errors=[{"reason": "invalidQuery"}]) from None
        rows = data.row if data else []
        index = {field.name: number for number, field in enumerate(schema)}
        return Rows([Row(tuple(map(_value, row.cell)), index) for row in rows], schema)

    def _ensure_bqstorage_client(self, *_):
        return None


def _type(kind):
    if pa.types.is_timestamp(kind):
        return "TIMESTAMP" if kind.tz else "DATETIME"
    if pa.types.is_list(kind):
        return f"ARRAY<{_type(kind.value_type)}>"
    if pa.types.is_integer(kind):
        return "INT64"
    return {pa.string(): "STRING", pa.bool_(): "BOOL", pa.float64(): "FLOAT64"}[kind]


def _literal(value):
    if value is None:
        return "NULL"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if hasattr(value, "tzinfo"):
        return f"{'TIMESTAMP' if value.tzinfo else 'DATETIME'} '{value}'"
    return repr(value) if value == value else "CAST('NaN' AS FLOAT64)"


def _field(column):
    kind = column.type
    repeated = kind.type_kind == _KIND.TYPE_ARRAY
    element = kind.array_type.element_type if repeated else kind
    name = _KIND(element.type_kind).name.removeprefix("TYPE_")
    return SchemaField(
        column.name, _RENAMED.get(name, name), "REPEATED" if repeated else "NULLABLE"
    )


def _value(cell):
    proto = cell.to_proto()
    kind = proto.WhichOneof("value")
    if kind == "numeric_value":  # billionths
        return Decimal(int.from_bytes(proto.numeric_value, "little", signed=True)).scaleb(-9)
    return kind and getattr(proto, kind)


def start(folder, patch):
    client = Client()
    url = "bigquery://project/logs?user_supplied_client=True"
    yield StandIn(url, {"client": client}, client.load, folder, visits=80)  # its joins are loops
