"""The default demo: a small shop, its lanes and tasks, and what the scripted agent writes for each task."""

from __future__ import annotations

from dataclasses import dataclass, field

PROJECT = {
    ".gitignore": "__pycache__/\n",
    "README.md": "# shop\n\nPrices, a cart and receipts. Money is in cents.\n",
    "shop/__init__.py": "",
    "shop/pricing/__init__.py": "",
    "shop/pricing/catalogue.py": 'PRICES = {"tea": 450, "mug": 1200}\n',
    "shop/orders/__init__.py": "",
    "shop/orders/cart.py": (
        "from shop.pricing.catalogue import PRICES\n\n\n"
        "def total(items):\n    return sum(PRICES[name] * count for name, count in items.items())\n"
    ),
    "tests/__init__.py": "",
    "tests/pricing/__init__.py": "",
    "tests/orders/__init__.py": "",
}

LANES = {
    "pricing": "---\nowns: [shop/pricing/**, tests/pricing/**]\n---\nWhat things cost. Money is whole cents.\n",
    "orders": "---\nowns: [shop/orders/**, tests/orders/**]\n---\nCarts and receipts. Prices belong to pricing.\n",
}


_TEST = """\
import unittest

from {module} import {function}


class Test(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual({call}, {expected!r})
"""


def _module_with_test(path: str, source: str, call: str, expected: object) -> dict[str, str]:
    """The files of a module in `shop/`, and of a test that `call` returns `expected`."""
    *packages, name = path.split("/")
    module = ".".join(["shop", *packages, name])
    test = _TEST.format(module=module, function=call.partition("(")[0], name=name, call=call, expected=expected)
    test_path = "/".join(["tests", *packages, f"test_{name}.py"])
    return {f"shop/{path}.py": source, test_path: test}


PROJECT |= _module_with_test("orders/cart", PROJECT["shop/orders/cart.py"], 'total({"tea": 2})', 900)


@dataclass(frozen=True)
class DemoTask:
    """A task's file, and what the scripted agent does for it.

    In its first run the agent asks its question or makes its mistake, if it has one. It finally writes `files`.
    """

    text: str
    summary: str
    files: dict[str, str]
    mistake: dict[str, str] = field(default_factory=dict)  # These files get the first hand-in rejected.
    ask_arguments: tuple[str, ...] = ()
    follow_up: DemoTask | None = None  # Its text is typed into the file once this task is done.


ANSWER = "Free from $50"

_MONEY = 'def dollars(cents):\n    return f"${cents // 100}.{cents % 100:02}"\n'
_TAX = "def with_tax(cents):\n    return cents + (cents * 8 + 50) // 100\n"
_SHIPPING = "def shipping(cents):\n    return 0 if cents >= 5000 else 499\n"
_RECEIPT = (
    "from shop.money import dollars\nfrom shop.orders.cart import total\nfrom shop.pricing.tax import with_tax\n\n\n"
    'def receipt(items):\n    return f"Total with tax: {dollars(with_tax(total(items)))}"\n'
)
_DISCOUNT = "def discounted(cents, percent):\n    return cents - cents * percent // 100\n"
_STOCK = "def in_stock(stock, items):\n    return all(stock.get(name, 0) >= count for name, count in items.items())\n"

TASKS = {
    "format-money": DemoTask(
        text="# Format cents as dollars\n\n"
        "Add `dollars(cents)` in shop/money.py, so that 450 is `$4.50`, with a test.\n",
        summary="Added dollars(), with a test.",
        files=_module_with_test("money", _MONEY, "dollars(450)", "$4.50"),
    ),
    "sales-tax": DemoTask(
        text="---\nlane: pricing\n---\n# Add 8% sales tax\n\n"
        "Add `with_tax(cents)` in shop/pricing/tax.py, rounding half up to a cent, with a test.\n",
        summary="Added with_tax(). It rounds half up; the first try rounded down.",
        files=_module_with_test("pricing/tax", _TAX, "with_tax(1999)", 2159),
        mistake=_module_with_test("pricing/tax", _TAX.replace(" + 50", ""), "with_tax(1999)", 2159),
    ),
    "discounts": DemoTask(
        text="---\nlane: pricing\npriority: low\n---\n# Add percentage discounts\n\n"
        "Add `discounted(cents, percent)` in shop/pricing/discount.py, with a test.\n",
        summary="Added discounted(), with a test.",
        files=_module_with_test("pricing/discount", _DISCOUNT, "discounted(1200, 25)", 900),
    ),
    "shipping": DemoTask(
        text="---\nlane: orders\n---\n# Charge for shipping\n\n"
        "Add `shipping(cents)` in shop/orders/shipping.py: $4.99, but free for large orders, with a test.\n"
        "The threshold is not decided; ask.\n",
        summary="Shipping is $4.99, and free from $50 as answered.",
        files=_module_with_test("orders/shipping", _SHIPPING, "shipping(5000)", 0),
        ask_arguments=("From what total is shipping free?", "--option", ANSWER, "--option", "Free from $100"),
    ),
    "stock": DemoTask(
        text="---\nlane: orders\n---\n# Check the stock\n\n"
        "Add `in_stock(stock, items)` in shop/orders/stock.py, with a test. Both map names to counts.\n",
        summary="Added in_stock(), with a test. An edit to the catalogue was refused, and undone.",
        files=_module_with_test("orders/stock", _STOCK, 'in_stock({"tea": 1}, {"tea": 2})', False),
        mistake={"shop/pricing/catalogue.py": 'PRICES = {"tea": 450, "mug": 1200}\nSTOCK = {"tea": 9}\n'},
    ),
    "receipt": DemoTask(
        text="---\nlane: orders\ndepends_on: [format-money, sales-tax]\n---\n# Print a receipt\n\n"
        "Add `receipt(items)` in shop/orders/receipt.py, giving the total with tax in dollars, with a test.\n",
        summary="Added receipt(), on dollars() and with_tax().",
        files=_module_with_test("orders/receipt", _RECEIPT, 'receipt({"tea": 2})', "Total with tax: $9.72"),
    ),
    "contributing": DemoTask(
        text="# Say how to run the tests\n\nWrite a short CONTRIBUTING.md.\n",
        summary="Wrote CONTRIBUTING.md.",
        files={"CONTRIBUTING.md": "# Contributing\n\nRun the tests with `python -m unittest`.\n"},
        follow_up=DemoTask(
            text="Also say which Python is needed",
            summary="Named the Python version.",
            files={"CONTRIBUTING.md": "# Contributing\n\nRun the tests with `python -m unittest`, on Python 3.11+.\n"},
        ),
    ),
    "usage": DemoTask(
        text="---\ndepends_on: [receipt]\n---\n# Show a receipt in the README\n\nAdd a short example.\n",
        summary="Added an example to the README.",
        files={"README.md": PROJECT["README.md"] + "\n    >>> receipt({\"tea\": 2})\n    'Total with tax: $9.72'\n"},
    ),
}
