"""From what a runner says of a test to the commit's file, and to the line at which the test failed."""

import pytest

from evidence.model.tally import Case, LoadFailure, Tally
from evidence.readers.places import Places

FILES = {
    "api/tests/test_shop.py": "",
    "api/shop.py": "",
    "web/tests/test_shop.py": "",
    "web/tests/test_only_here.py": "",
    "src/test/java/com/shop/CartTest.java": "",
    "test/cart_item_test.rb": "module Shop\n  class CartItemTest < Minitest::Test\n",
    "test/admin/tax_test.rb": "class Admin::TaxTest < Minitest::Test\n",
    "test/tax_test.rb": "module Shop\nclass TaxTest\ndescribe Tax do\n  describe 'at home' do\n",
    "lib/shop.rb": "module Shop\nclass Tax\n",
    "test/sub/b.bats": "",
    "src/cart.js": "",
    "test/cart.js": "",
    "greet": "",
    "go/go.mod": "module example.com/app\n",
    "go/a_test.go": "func TestA(t *testing.T) {}\n",
    "go/sub/b_test.go": "func TestA(t *testing.T) {}\n",
    "go/sub/c_linux_test.go": "func TestC(t *testing.T) {}\n",
    "go/sub/c_darwin_test.go": "func TestC(t *testing.T) {}\n",
    "one/Cargo.toml": '[package]\nname = "my-one"\n',
    "one/src/lib.rs": "",
    "one/src/tax/mod.rs": "",
    "one/src/tax/rates.rs": "",
    "two/Cargo.toml": '[package]\nname = "two"\n',
    "two/src/lib.rs": "",
}


def placed(reader, tally, prefix="api/"):
    Places(FILES, FILES.__getitem__, prefix).fill_in(tally, reader)
    return tally


@pytest.mark.parametrize(
    ("reader", "name", "said", "file"),
    [
        ("junit", "x", "tests.test_shop.TestTax.Inner", "api/tests/test_shop.py"),
        ("pytest", "tests/test_shop.py::test_tax", "", "api/tests/test_shop.py"),
        ("unittest", "test_only_here.Shop::test_tax", "", "web/tests/test_only_here.py"),
        ("unittest", "test_shop.Shop::test_tax", "", ""),  # It fits two files.
        ("junit", "x", "com.shop.CartTest$Nested", "src/test/java/com/shop/CartTest.java"),
        ("minitest", "CartItemTest::test_adds", "", "test/cart_item_test.rb"),
        ("minitest", "Shop::CartItemTest::test_adds", "", "test/cart_item_test.rb"),
        ("test-unit", "Admin::TaxTest::test_adds", "", "test/admin/tax_test.rb"),
        ("minitest", "Tax::at home::test_0001_adds", "", "test/tax_test.rb"),
        ("minitest", "Shop::Generated::test_adds", "", ""),
        ("junit", "x", "CartItemTest", "test/cart_item_test.rb"),
        ("junit", "x", "sub/b.bats", "test/sub/b.bats"),
        ("junit", "x", "$WORKDIR/snapshot/dist/a.test.js", "dist/a.test.js"),
        ("mocha", "cart::adds", "", ""),  # A suite's title is no file.
        ("tap", "greet::by name", "", ""),
        ("tap", "test/cart.js", "", ""),
        ("go-json", "example.com/app::TestA/case", "", "go/a_test.go"),
        ("go-json", "example.com/app/sub::TestA", "", "go/sub/b_test.go"),
        ("go-json", "example.com/app/sub::TestC", "", ""),
        ("cargo", "my_one::src/lib.rs::tax::rates::tests::adds", "", "one/src/tax/rates.rs"),
        ("cargo", "two::src/lib.rs::tests::adds", "", "two/src/lib.rs"),
        ("cargo", "two::doc::two/src/lib.rs - add #2", "", "two/src/lib.rs"),
    ],
)
def test_a_tests_file(reader, name, said, file):
    assert placed(reader, Tally(cases=[Case(name, "passed", file=said)])).cases[0].file == file


@pytest.mark.parametrize(
    ("said", "message", "place"),
    [
        ("tests.test_shop", "shop.py:3: in tax\ntests/test_shop.py:12: Error", "api/tests/test_shop.py:12"),
        (
            "tests.test_shop",
            'File "$WORKDIR/snapshot/api/tests/test_shop.py", line 7',
            "api/tests/test_shop.py:7",
        ),
        ("", "at f (src/cart.js:1:1)\nat file://$WORKDIR/snapshot/test/cart.js:4:9", "test/cart.js:4"),
        ("sub/b.bats", "(in test file test/sub/b.bats, line 5)", "test/sub/b.bats:5"),
        ("tests.test_shop", "/usr/lib/python3/unittest/case.py:57", ""),
    ],
)
def test_the_line_of_a_failure(said, message, place):
    case = Case("x", "failed", message=message, file=said)
    assert placed("junit", Tally(cases=[case])).cases[0].failed_at == place


def test_the_file_that_did_not_load_is_the_runners_word_or_the_test_in_the_error():
    failures = [
        LoadFailure("tests.test_shop", "tests.test_shop", "shop.py:1: boom"),
        LoadFailure("", "", "at src/cart.js:1\nat test/cart.js:2"),
        LoadFailure("", "", " --> one/src/lib.rs:1:16"),
    ]
    files = [each.file for each in placed("junit", Tally(load_failures=failures)).load_failures]
    assert files == ["api/tests/test_shop.py", "test/cart.js", "one/src/lib.rs"]
