"""The peak memory of a job with a real index, as its rows turn from short to long."""

from .. import command
from ..processes import peak_mib
from ..scale import MEMORY_MIB
from ..tables import fact
from .index import Index
from .rig import Rig
from .shop import TRANSACTION_ROWS, Shop, order_id, product_id

LONG_TEXT = "repeat(md5({}), 64)"


def memory(shop: Shop, index: Index) -> command.Rows:
    with Rig(shop, index, f"--memory={MEMORY_MIB}m") as rig:
        shop.fill()
        rig.job.start()
        rig.drain()
        with rig.job.frozen():
            for first in range(0, shop.orders // 10, TRANSACTION_ROWS):
                shop.connection.execute(
                    f"UPDATE orders SET customer_id = {LONG_TEXT.format('order_id')} "
                    "WHERE order_id >= %s AND order_id < %s",
                    [order_id(first), order_id(first + TRANSACTION_ROWS)],
                )
            shop.connection.execute(
                f"UPDATE products SET product_name = {LONG_TEXT.format('product_id')} "
                "WHERE product_id < %s",
                [product_id(shop.products // 10)],
            )
        rig.drain()
        rig.require_right()
        peak = peak_mib(rig.job.pid)
    text = "peak {peak_mib:.0f} MiB ({of_cap:.2f} of the cap)"
    name = f"Rows that grow to 2 KB, into OpenSearch, in {MEMORY_MIB} MiB"
    yield "scale", name, fact(text, peak_mib=peak, of_cap=peak / MEMORY_MIB)
