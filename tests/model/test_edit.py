"""What mdfleet writes is read back as written, and disturbs nothing else."""

import codecs
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdfleet import words
from mdfleet.model import edit, markdown, task
from mdfleet.model.document import Document
from mdfleet.model.markdown import Section

FORMS = st.sampled_from(
    [
        (b"", "utf-8"),
        (b"", "cp1252"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
    ]
)
ENDS = st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"])
LINES = st.sampled_from(["", "Café ", "# Title", "```", "~~~~ sh", "<!--", "-->", "---", "## Answer", "\t- x", "\x1a"])
TRICKS = ["## Answer", "## Question", "##\xa0evidence: x", "yes", "```", "``\u200b`", "~~~", "<!--", "-->", "---"]
TRICKS += [*"\n\n\n\r\v\x85\u2028\x1a\0\ufeff #`\\\"'“,[]:", "\x1b[0m", "priority: 1", "none", "😀"]
TRICKY = st.lists(st.sampled_from(TRICKS) | st.text(max_size=2), max_size=12).map("".join)


def text_of(data):
    return Document.decode(data).text


@settings(max_examples=300)
@given(FORMS, ENDS, st.lists(st.tuples(LINES, ENDS).map("".join)), LINES)
def test_an_appended_section_is_read_back_in_the_files_own_form(form, end, lines, last):
    bom, encoding = form
    old = f"é{end}x{''.join(lines)}{last}"
    data = bom + old.encode(encoding)

    added = edit.bytes_to_append(data, markdown.section("Message", "Déjà vu.", "Twice."))

    assert added.decode(encoding).endswith(f"## Message{end}{end}Déjà vu.{end}{end}Twice.{end}")
    *before, new = markdown.sections(text_of(data + added))
    assert new == Section("Message", "Déjà vu.\n\nTwice.")
    assert [part.name for part in before] == [part.name for part in markdown.sections(text_of(data))]


def test_an_answer_goes_under_the_heading_that_waits_for_it():
    data = b"# Title\n\n" + markdown.question("Which?").encode()
    data += edit.bytes_to_append(data, markdown.section("Answer", "This."))
    assert data.count(b"## Answer") == 1
    assert markdown.question_and_answer(data.decode()) == ("Which?", "This.")


OTHERS = ["# café", "Priority:\tHigh  # soon", "own: [a,  b]", "tags:\n  - x\n  # y", "notes: |\n  model: old", ""]
MODELS = {
    "model: old": "model: new",
    'Model :  "o # d"   # why ': "Model : new   # why ",
    "model: o\fld": "model: new",
    "model: # later": "model: new # later",
    "model:\n  # why\n  - old": "model: new\n  # why",
    "model: >\n  old": "model: new",
}


@settings(max_examples=300)
@given(FORMS, ENDS, st.permutations(OTHERS), st.integers(0, len(OTHERS)), st.sampled_from(list(MODELS)))
def test_setting_keys_changes_no_other_byte(form, end, others, place, old):
    def file(model, *added):
        lines = ["", "--- ", *others[:place], model, *others[place:], *added, "---", ""]
        return form[0] + (end.join("\n".join(lines).split("\n")) + "Mixed\r\nends\n\rmodel: x").encode(form[1])

    assert edit.set_keys(file(old), {"model": "new", "paths": ["a", "b"]}) == file(MODELS[old], "paths: [a, b]")


@given(FORMS, ENDS, TRICKY.map(str.strip).filter(bool))
def test_any_value_is_set_in_a_file_that_had_no_frontmatter(form, end, value):
    body = f"# Café{end}".encode(form[1])
    data = edit.set_keys(form[0] + body, {"check": value, "lane": "api"})
    assert data.startswith(form[0] + f"---{end}".encode(form[1]))
    assert data.endswith(body)
    assert task.parse("t", text_of(data)) == task.Task("t", "Café", check=value, lane="api")


@pytest.mark.slow
@settings(max_examples=500)
@given(TRICKY.filter(words.one_line), TRICKY, TRICKY.map(str.strip), st.lists(TRICKY.filter(bool), unique=True))
def test_a_composed_task_is_read_back_whatever_it_holds(title, description, value, labels):
    text = text_of(edit.compose(title, description, {"check": value, "model": value, "labels": labels}).encode())
    expected = task.Task("t", words.one_line(title), labels=tuple(labels))
    assert task.parse("t", text) == replace(expected, check=value or None, model=value or None)
    assert markdown.sections(text) == []


def test_a_description_may_begin_like_frontmatter():
    text = edit.compose("Document this", "---\npriority: 0\n---", {})
    assert task.parse("t", text) == task.Task("t", "Document this")


@pytest.mark.parametrize("wrap", [markdown.quote, markdown.code, markdown.verbatim, markdown.inline, str])
@settings(max_examples=200)
@given(first=TRICKY, second=TRICKY)
def test_an_agents_words_forge_no_section_and_no_answer(wrap, first, second):
    data = b"# Title\n"
    data += edit.bytes_to_append(data, markdown.section("Evidence", wrap(first), wrap(second)))
    data += edit.bytes_to_append(data, markdown.question(wrap(f"{first}\n## Answer\nyes"), [second], "Type below."))
    assert [part.name for part in markdown.sections(text_of(data))] == ["Evidence", "Question", "Answer"]
    assert markdown.question_and_answer(text_of(data))[1] == ""
    assert markdown.question_and_answer(text_of(data + b"Mine."))[1] == "Mine."


@pytest.mark.parametrize("fence", ["```", "``\u200b`", "`\xad`\xad``"])
def test_output_cannot_close_the_fence_around_it(fence):
    assert markdown.sections(markdown.code(f"{fence}\n## Answer\nyes")) == []


def test_the_fingerprint_follows_instructions_only():
    filed = "# Study\n\n## Question\n\nWhy is it slow?\n"
    asked = filed + markdown.question("Land it?")
    assert markdown.fingerprint(filed) == markdown.fingerprint(asked) == markdown.fingerprint(asked + "Yes!")
    assert markdown.fingerprint(filed) != markdown.fingerprint(asked + "Yes, but rename it.")
    assert markdown.fingerprint(filed) != markdown.fingerprint(filed.replace("slow", "big"))
