"""From what a language model writes to spans. `genqa` and `llm` share it."""

import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from benchmark import Document, Monitor, Span

COPY_EXACTLY = "each copied exactly from the text"
TEXT_TURN = "Text:\n"

_ALIKE = {character: f"[{alike}]" for alike in ("'\u2018\u2019", '"\u201c\u201d') for character in alike}
_JSON_STRING = re.compile(r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"')


def parse_answers(reply: str) -> list[str]:
    """The strings of a JSON list, even one cut short; a reply in another form is an answer a line."""
    if strings := _JSON_STRING.findall(reply):
        answers = [json.loads(string) for string in strings]
    else:
        answers = [line.strip("-*[]` \t") for line in reply.replace("```json", "").splitlines()]
    return list(dict.fromkeys(filter(None, map(str.strip, answers))))


def parse_entities(reply: str) -> tuple[list[tuple[str, str]], bool]:
    """Each entity's text and type, and whether the reply was sound. A broken one gives the entities that are whole."""
    reply = reply.rpartition("</think>")[2].partition("<think>")[0]
    # A fence or a sentence may stand around it.
    opening = re.search(r'{\s*"entities"', reply) or re.search(r"[\[{]", reply)
    whole = _json_at(reply, opening.start()) if opening else None
    listed = whole.get("entities") if isinstance(whole, dict) else whole
    is_list = isinstance(listed, list)
    items = listed if isinstance(listed, list) else [_json_at(reply, m.start()) for m in re.finditer("{", reply)]
    entities = [
        (item["text"].strip(), item["type"].strip())
        for item in items
        if isinstance(item, dict) and isinstance(item.get("text"), str) and isinstance(item.get("type"), str)
    ]
    return [entity for entity in entities if entity[0]], is_list and len(entities) == len(items)


def _json_at(text: str, start: int) -> Any:
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start)[0]
    except (ValueError, RecursionError):
        return None


def locate(answer: str, passage: Document, whole_words: bool = False) -> list[tuple[int, int]]:
    """Every occurrence: as whole words if it has any, and in this letter case if it has any."""
    starts, ends = set(passage.words.starts), set(passage.words.ends)
    patterns = [r"\s+".join(map(re.escape, answer.split()))]
    if whole_words:  # models write "Bo's" for a corpus's "Bo ’s", and compose accents that it may keep apart
        for form in ("NFC", "NFD"):
            characters = "".join(unicodedata.normalize(form, answer).split())
            patterns.append(r"\s*".join(_ALIKE.get(character) or re.escape(character) for character in characters))
    found = [
        [match.span() for match in re.finditer(pattern, passage.text, flags)]
        for pattern in patterns
        for flags in (0, re.IGNORECASE)
    ]
    whole = [[(start, end) for start, end in matches if start in starts and end in ends] for matches in found]
    return next(filter(None, whole if whole_words else [*whole, *found]), [])


def count_answer(monitor: Monitor, occurrences: Sequence[tuple[int, int]]) -> None:
    monitor.count("answers")
    monitor.count("hallucinations", not occurrences)


def passage_of(document: Document, start: int, end: int) -> Document:
    """That stretch of its text, with the mentions that lie wholly in it."""
    inside = [Span(s.start - start, s.end - start, s.type) for s in document.spans if start <= s.start and s.end <= end]
    return Document(document.id, document.text[start:end], inside)
