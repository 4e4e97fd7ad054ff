"""Entries from a person at a terminal, through prompt_toolkit."""

from __future__ import annotations

import signal
from collections.abc import Iterator

from prompt_toolkit import PromptSession
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import has_focus, is_done
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.key_binding.bindings.completion import generate_completions
from prompt_toolkit.layout.processors import ConditionalProcessor, HighlightMatchingBracketProcessor
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.styles import Style
from pygments.lexers.lisp import SchemeLexer

from vlad.repl.balance import Balance
from vlad.repl.commands import ends_with_its_line
from vlad.repl.completion import ScopeCompleter
from vlad.repl.history import LenientHistory
from vlad.repl.loop import Entry
from vlad.repl.session import Session

_PROMPT = "vlad> "
_CONTINUATION = "  ... "
_FARTHEST_MATCH = 20_000

# The terminal's own colours suit a light background and a dark one. An error token has no colour,
# since the lexer takes ∇ for an error.
_STYLE = Style.from_dict(
    {
        "prompt": "bold",
        "pygments.keyword": "ansimagenta",
        "pygments.name.builtin": "ansicyan",
        "pygments.name.constant": "ansiyellow",
        "pygments.literal.number": "ansiyellow",
        "pygments.literal.string": "ansigreen",
        "pygments.comment": "ansibrightblack",
        "matching-bracket.cursor": "noinherit bold",
        "matching-bracket.other": "noinherit bold reverse",
    }
)


def typed_entries(session: Session) -> Iterator[Entry]:
    # While an entry is typed Ctrl-C is a key, and while one runs `interruptible` listens. Between them it is too late.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    prompt: PromptSession[str] = PromptSession(
        _PROMPT,
        multiline=True,
        prompt_continuation=lambda width, line, is_wrapped: "" if is_wrapped else _CONTINUATION,
        key_bindings=_keys(),
        lexer=PygmentsLexer(SchemeLexer),
        style=_STYLE,
        include_default_pygments_style=False,
        input_processors=[ConditionalProcessor(HighlightMatchingBracketProcessor("()[]", _FARTHEST_MATCH), ~is_done)],
        completer=ScopeCompleter(session),
        complete_while_typing=False,
        history=LenientHistory(),
        enable_suspend=True,
    )
    line = 1
    while True:
        try:
            text = prompt.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        yield Entry("<repl>", text.encode("utf-8", "surrogateescape"), line)
        line += text.count("\n") + 1


def _keys() -> KeyBindings:
    keys = KeyBindings()
    editing = has_focus(DEFAULT_BUFFER)

    @keys.add("escape", "enter", filter=editing)
    def start_line(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        buffer.insert_text("\n" + " " * Balance(buffer.document.text_before_cursor).indentation)

    @keys.add("enter", filter=editing)
    def finish_if_whole(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif ends_with_its_line(buffer.text) or Balance(buffer.text).is_whole:
            buffer.validate_and_handle()
        else:
            start_line(event)

    @keys.add("tab", filter=editing)
    def indent_or_complete(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.text and not buffer.document.current_line_before_cursor.strip():
            buffer.insert_text("  ")
        else:
            generate_completions(event)

    return keys
