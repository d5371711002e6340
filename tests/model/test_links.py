"""Finding the links to files in a task's text, and redirecting them."""

import time

import pytest

from mdfleet.model import links


@pytest.mark.parametrize(
    ("text", "path", "redirected"),
    [
        ("![](shot.png)", "shot.png", "![](/run/x)"),
        ('[![a](./shot.png "A (b)")](https://x.org)', "shot.png", '[![a](/run/x "A (b)")](https://x.org)'),
        ("![[shot.png]]", "shot.png", "![shot.png](/run/x)"),
        ("| ![[img/shot.png\\|300]] |", "img/shot.png", "| ![shot.png](/run/x) |"),
        ("[[paper.pdf#page=3|it]]", "paper.pdf", "[paper.pdf](/run/x)"),
        ("[log](logs/run%201.txt#L3)", "logs/run 1.txt", "[log](/run/x)"),
        ("[log](logs\\run.txt)", "logs/run.txt", "[log](/run/x)"),
        ("![](<a b.png>)", "a b.png", "![](/run/x)"),
        ("![](Screen Shot (2).png)", "Screen Shot (2).png", "![](/run/x)"),
        ("![](a\\_b&amp;c.png)", "a_b&c.png", "![](/run/x)"),
        ('![it][1]\n\n[1]: shot.png "It"', "shot.png", '![it][1]\n\n[1]: /run/x "It"'),
        ("<IMG width=3\n src='a b.png'>", "a b.png", '<IMG width=3\n src="/run/x">'),
        ("1. A `\n\n    ![](shot.png) `", "shot.png", "1. A `\n\n    ![](/run/x) `"),
    ],
)
def test_a_link_is_found_and_only_its_path_is_changed(text, path, redirected):
    assert [link.path for link in links.find(text)] == [path]
    assert links.redirect(text, {path: "/run/x"}) == redirected


@pytest.mark.parametrize(
    "text",
    [
        *("`![](a.png)` ``[[a.png]] ` ``", "```\n![](a.png)\n```", "> ~~~\n> ![[a.png]]\n> ~~~", "A\n\n    [a](a.png)"),
        *("<!-- ![](a.png) -->", "\\[[a.png]]", "[a](https://x.org/a.png) [b](#top) [c](//x.org) [d](mailto:a@x.org)"),
    ],
)
def test_code_comments_and_urls_hold_no_link(text):
    assert links.find(text) == ()


@pytest.mark.parametrize("name", ["a (1) [b] #2 100%.png", "größe?.log"])
def test_a_link_that_is_written_is_read_back(name):
    assert [link.path for link in links.find(links.format_link(f"../notes/{name}"))] == [f"../notes/{name}"]


@pytest.mark.parametrize("piece", ["](", "[[", "` ``", "](a b", "](\\", "<img ", "<!--", "[a]: \n"])
def test_no_text_takes_long(piece):
    began = time.process_time()
    links.find("[a](a)" + piece * 20_000)
    assert time.process_time() - began < 5
