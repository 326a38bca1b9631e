"""Prices, kept in Postgres and cached in Redis."""


def gross(net):
    return net * 107 // 100


def price(database, cache, item):
    if (cached := cache.get(item)) is not None:
        return int(cached)
    row = database.execute("select net from prices where item = %s", [item]).fetchone()
    if row is None:
        raise KeyError(item)
    cache.set(item, gross(row[0]))
    return gross(row[0])
