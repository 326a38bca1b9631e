import os

import psycopg
import pytest
import redis

from shop import price


@pytest.fixture
def database():
    with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
        connection.execute("create temporary table prices (item text, net int)")
        connection.execute("insert into prices values ('tea', 100)")
        yield connection


@pytest.fixture
def cache():
    with redis.from_url(os.environ["REDIS_URL"]) as client:
        client.flushdb()
        yield client


def test_a_price_has_tax(database, cache):
    assert price(database, cache, "tea") == 107


def test_a_price_is_cached(database, cache):
    price(database, cache, "tea")
    database.execute("delete from prices")
    assert price(database, cache, "tea") == 107


def test_an_unknown_item_has_none(database, cache):
    with pytest.raises(KeyError):
        price(database, cache, "cake")
