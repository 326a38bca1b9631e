from shop import gross


def test_gross(benchmark):
    assert benchmark(gross, 100) == 107
