"""A frontmatter value as it was typed, and the ways to read it: as text, a word, a command or a list."""

from __future__ import annotations

import re
from dataclasses import dataclass

from mdfleet.errors import BadInput
from mdfleet.model import syntax
from mdfleet.model.frontmatter_block import indent_of
from mdfleet.model.syntax import not_understood, strip_comment

_STRAIGHT_QUOTES = str.maketrans("“”„‘’", '"""\'\'')
_QUOTED_VALUE = re.compile(rf"{syntax.QUOTED}(?=\s*+(?:$|#))", re.S)
_BLOCK_INDICATOR = re.compile(r"[|>][-+\d]{0,2}\s*(?:#.*)?")
_TEXT_COMMENT = re.compile(r"(?:^|\s\s|\t)#\s")
_TAG_HASH = re.compile(rf"(?P<keep>{syntax.QUOTED}|\\.)|(?<![^\s\[,])#(?=\w)")
_EMPTY_VALUES = ("", "~", "null", "Null", "NULL", '""', "''", "[]", "[ ]")
_EMPTY_LISTS = ("none", "n/a", "-", "–", "—")
_COMMAND_BULLETS = ("- ", "* ", "• ", "– ")


@dataclass
class RawValue:
    """`first` is what follows the key's colon, and `rest` are the lines under it."""

    first: str
    rest: list[str]

    @property
    def empty(self) -> bool:
        if self._find_hashtag():
            return False
        return strip_comment(self.first) in _EMPTY_VALUES and not any(map(strip_comment, self.rest))

    @property
    def complete(self) -> bool:
        """Whether the whole value is on its first line."""
        return not self.rest and bool(strip_comment(self.first)) and not self._is_block()

    @property
    def unclosed(self) -> bool:
        """Whether the value is a `[` list that continues on the next line."""
        if self.first != "[":
            return False
        return not self.rest or not strip_comment(self.rest[-1]).endswith("]")

    def text(self) -> str:
        """Read free text, in which `#12` is not a comment."""
        literal = self._read_literal()
        if literal is not None:
            return literal
        lines = [_TEXT_COMMENT.split(line.strip())[0].strip() for line in [self.first, *self.rest]]
        return " ".join(line for line in lines if line)

    def word(self) -> str:
        """Read a name, number or date. Obsidian may store such a value as a list with one item."""
        literal = self._read_literal()
        if literal is not None:
            return literal
        typed = " ".join(self._content_lines())
        if not self._bullet_items() and not syntax.is_bracketed(typed):
            return syntax.unquote(typed)
        items = self.items()
        if len(items) != 1:
            raise BadInput(f"it takes one value, not {len(items)}", "Keep one, without brackets or dashes.")
        return items[0]

    def command(self) -> str:
        """Read a shell command. A list of commands becomes one that passes only if all of them do."""
        literal = self._read_literal()
        if literal is not None:
            return literal
        steps = self._bracketed_commands()
        if steps is None:
            steps = self._bulleted_commands()
        if steps is None:
            return self._single_command()
        return _chain_commands([step.command() for step in steps])

    def items(self, ambiguous: str | None = None) -> list[str]:
        """Read a YAML list of either form, or text with commas.

        An item that matches the pattern `ambiguous` may be several items, and is refused unless it is in quotes.
        """
        lines = self._content_lines()
        if len(lines) == 1 and lines[0].lower() in _EMPTY_LISTS:
            return []
        items = syntax.split_list(_join_list_lines(lines))
        for item in items:
            if ambiguous and not syntax.is_quoted(item) and re.search(ambiguous, item):
                raise not_understood(item, "Put commas between the items, or quotes around it if it is only one.")
        unquoted = [syntax.unquote(item) for item in items]
        return list(dict.fromkeys(item for item in unquoted if item))

    def tags(self) -> list[str]:
        """Read a list in which `#bug #ui` is two items rather than a comment."""
        rest = [_hashes_to_commas(line) for line in self.rest if not line.lstrip().startswith("#")]
        return RawValue(_hashes_to_commas(self.first), rest).items()

    def _is_block(self) -> bool:
        return bool(_BLOCK_INDICATOR.fullmatch(self.first))

    def _read_literal(self) -> str | None:
        """Return the value if it is a block scalar or in quotes, which leaves nothing to interpret."""
        if self._is_block():
            return syntax.load_scalar(self.first, [line.expandtabs(2) for line in self.rest]).strip()
        joined = " ".join(line.strip() for line in [self.first, *self.rest] if line.strip())
        quoted = _QUOTED_VALUE.match(joined)
        if quoted is None:
            return None
        return syntax.unquote(quoted[0]).strip()

    def _find_hashtag(self) -> str | None:
        """Find a value like `#12`, which YAML would drop as a comment although the user probably meant it."""
        for item in [self.first, *self._bullet_items()]:
            if re.match(r"#[^\s#]", item):
                return item
        return None

    def _content_lines(self) -> list[str]:
        """Return the lines without their comments, leaving out those that are then empty."""
        hashtag = self._find_hashtag()
        if hashtag:
            raise not_understood(hashtag, "Take the # away, or put a space after it if this is a comment.")
        lines = self.rest if self._is_block() else [self.first, *self.rest]
        return [line for line in map(strip_comment, lines) if line]

    def _bullet_items(self) -> list[str]:
        return [syntax.strip_bullet(line) for line in self.rest if syntax.BULLET.match(line)]

    def _single_command(self) -> str:
        joined = " ".join(line.removesuffix(" \\") for line in self._content_lines())
        command = syntax.unquote(joined)
        # Next to straight quotes, curly quotes are data. On their own, they come from a word processor.
        if '"' in command or "'" in command:
            return command
        return command.translate(_STRAIGHT_QUOTES)

    def _bracketed_commands(self) -> list[RawValue] | None:
        """Return the commands in `[a, b]`, or None if the value has another form."""
        typed = " ".join(self._content_lines())
        if not syntax.is_bracketed(typed) or typed.startswith("[["):
            return None
        items = syntax.split_list(typed, separators=",")
        is_shell_test = len(items) == 1 and typed.startswith("[ ") and not syntax.is_quoted(items[0])  # [ -f x ]
        if is_shell_test:
            return None
        if any(map(syntax.is_bracketed, items)):
            raise not_understood(typed, "Put quotes around a command that has brackets.")
        return [RawValue(item, []) for item in items]

    def _bulleted_commands(self) -> list[RawValue] | None:
        """Return the commands in a bulleted list, or None if the value has another form."""
        lines = self._content_lines()
        if strip_comment(self.first) or not lines or not lines[0].startswith(_COMMAND_BULLETS):
            return None
        commands: list[RawValue] = []
        prefix = ""  # the first item's indentation and bullet
        for line in self.rest:
            if not commands:
                if not strip_comment(line):
                    continue
                prefix = line[: indent_of(line) + 2]
            has_bullet = line.lstrip().startswith(prefix.lstrip())
            if line.startswith(prefix) or (has_bullet and commands[-1].complete):
                commands.append(RawValue(line.lstrip()[2:].strip(), []))
            else:
                commands[-1].rest.append(line)
        return commands


def _join_list_lines(lines: list[str]) -> str:
    """Return a list's text without its bullets, and without quotes that surround the whole list."""
    if not any(map(syntax.BULLET.match, lines)):
        typed = "\n".join(lines)
        if syntax.is_quoted(typed) and "," in typed:
            return syntax.unquote(typed)
        return typed
    for line in lines[1:]:
        if not syntax.BULLET.match(line):
            raise not_understood(line, "Start each item of the list with `- `, and each key at the left margin.")
    return "\n".join(map(syntax.strip_bullet, lines))


def _hashes_to_commas(line: str) -> str:
    return _TAG_HASH.sub(lambda match: match["keep"] or ",", line)


def _chain_commands(commands: list[str]) -> str:
    commands = [command for command in commands if command]
    if len(commands) == 1:
        return commands[0]
    subshells = []
    for command in commands:
        if "\n" in command:  # The last line may be a comment, which would swallow the parenthesis.
            command += "\n"
        subshells.append(f"({command})")
    return " && ".join(subshells)
