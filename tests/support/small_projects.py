"""The files of the smallest project of each toolchain."""

import json

PYTHON = {
    "src/shop/__init__.py": "PRICE = 1\n",
    "tests/__init__.py": "",
    "tests/test_shop.py": "import unittest, shop\nclass T(unittest.TestCase):\n    def test(self): shop.PRICE\n",
    ".gitignore": ".venv/\n__pycache__/\n*.egg-info/\nbuild/\n.pdm-build/\n",
}
NODE = {
    "package.json": json.dumps({"name": "all", "private": True, "workspaces": ["packages/*"]}),
    "packages/lib/package.json": json.dumps({"name": "shop-lib", "version": "1.0.0"}),
    "packages/lib/index.js": "exports.price = 1\n",
    "packages/app/test.js": "require('shop-lib')\n",
    ".gitignore": "node_modules/\n",
}
CARGO = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "pub fn price() {}\n",
    ".gitignore": "target/\n",
}
GO = {"go.mod": "module example.com/shop\n\ngo 1.18\n", "shop.go": "package shop\n", "shop_test.go": "package shop\n"}


def pyproject(requires, backend, more=""):
    project = '[project]\nname = "shop"\nversion = "1"\ndescription = "A shop"\nrequires-python = ">=3.9"\n'
    return {"pyproject.toml": f'{project}[build-system]\nrequires = {requires}\nbuild-backend = "{backend}"\n{more}'}


def node_app(version):
    app = {
        "name": "app",
        "version": "1.0.0",
        "scripts": {"test": "node test.js"},
        "dependencies": {"shop-lib": version},
    }
    return {"packages/app/package.json": json.dumps(app)}
