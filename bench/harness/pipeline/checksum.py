"""One checksum of the join's result, computed by each server so that no rows need be fetched.

Every field counts, and is tied to its order: two documents that swap a value change the sum.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

# A prime so small that the search server's sum, a double, is exact up to 500 million documents.
MODULUS = 2**24 - 3


class Summary(NamedTuple):
    documents: int
    checksum: int


# Java's String.hashCode, as an unsigned number.
CREATE_TEXT_HASH = """
CREATE FUNCTION text_hash(value text) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE hash bigint := 0;
BEGIN
  FOR place IN 1..length(value) LOOP
    hash := (hash * 31 + ascii(substr(value, place, 1))) & 4294967295;
  END LOOP;
  RETURN hash;
END $$"""

SQL = f"""
WITH hashed AS MATERIALIZED (
  SELECT product_id, text_hash(concat_ws('|', product_id, product_name, category_id)) AS hash
  FROM products)
SELECT count(*), coalesce(sum(
  (hash + quantity * 2000003::bigint + round(price * 100)::bigint) % {MODULUS}
  * (substr(order_id, 2)::bigint + 1) % {MODULUS}), 0)
FROM orders JOIN hashed USING (product_id)"""


def painless(properties: Mapping[str, Any]) -> str:
    """For an index with these fields, in which a text has a keyword beneath it."""

    def exact(name: str) -> str:
        return "doc['{}'].value".format(".".join([name, *properties[name].get("fields", {})]))

    return f"""
String product = {exact("product_id")} + '|' + {exact("product_name")}
  + '|' + {exact("category_id")};
long content = (product.hashCode() & 4294967295L) + doc['quantity'].value * 2000003L
  + Math.round(doc['price'].value * 100);
long order = Long.parseLong({exact("order_id")}.substring(1));
return content % {MODULUS} * (order + 1) % {MODULUS};"""
