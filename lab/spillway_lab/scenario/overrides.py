"""Changes to a scenario that are given by dotted path, such as `config.pools.main.size`."""

import re

from .fields import BadField, KeyPath


def override(settings: object, dotted: str, value: object, at: KeyPath = ()) -> object:
    """A copy of `settings` with the value at the path replaced. Missing maps are created.

    An item of a list is `stages[0]` or `stages.0`. A key that is already there may hold dots.
    """
    if not dotted:
        return value
    if isinstance(settings, list):
        match = re.fullmatch(r"(?:\[(\d{1,9})\]|(\d{1,9}))(?:\.|(?=\[)|$)(.*)", dotted)
        if not match or (index := int(match[1] or match[2])) >= len(settings):
            raise BadField(at, f"is a list of {len(settings)}, counted from 0; it has no {dotted}")
        item = override(settings[index], match[3], value, (*at, index))
        return [*settings[:index], item, *settings[index + 1 :]]
    if settings is not None and not isinstance(settings, dict):
        raise BadField(at, f"is a single value, so it has no {dotted}")
    mapping = settings or {}
    for key in (*sorted(mapping, key=len, reverse=True), re.split(r"[.[]", dotted)[0]):
        if key and (match := re.fullmatch(rf"{re.escape(key)}(?:\.|(?=\[)|$)(.*)", dotted)):
            return mapping | {key: override(mapping.get(key), match[1], value, (*at, key))}
    raise BadField(at, f"has no {dotted}")
