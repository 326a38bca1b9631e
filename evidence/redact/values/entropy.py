"""Tells words from random text."""

import os

from evidence.model.startup import lazy_regex

SEGMENT = lazy_regex(rb"[A-Za-z0-9]+")
_SYLLABLES = lazy_regex(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_UNSPEAKABLE = lazy_regex(rb"(?i)[b-df-hj-np-tv-xz]{5}|q[^ul]|^[^aeiouy]+$")
_SHORTEST_RANDOM = 8


def looks_like_words(segment: bytes) -> bool:
    """Whether a run of letters and digits splits into pronounceable words."""
    words = [syllable for syllable in _SYLLABLES.findall(segment) if not syllable.isdigit()]
    return bool(words) and sum(map(len, words)) >= 3 * len(words) and not any(map(_UNSPEAKABLE.search, words))


def looks_random(text: str) -> bool:
    """Whether it has a long run of letters and digits that is neither words nor a number."""
    segments = SEGMENT.findall(os.fsencode(text))
    return any(
        len(each) >= _SHORTEST_RANDOM and not each.isdigit() and not looks_like_words(each)
        for each in segments
    )
