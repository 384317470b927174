"""YAML with every value kept as text, and with the line of each key.

YAML's own typing would read the peptide NY or the name 007 as something else, and lets a repeated key
silently replace the first.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from dynamice_dist.errors import InputError
from dynamice_dist.formats.files import read_text

Keys = tuple[str | int, ...]  # the way down to a value
_UNHIDE = {0xE000: "${", 0xE001: "}"}
_MAX_VALUES = 100_000  # aliases can make a small file endless


def read_yaml(path: Path) -> tuple[Any, dict[Keys, int]]:
    """The document as dicts, lists, strings and None, and the line of each part."""
    lines: dict[Keys, int] = {}

    def convert(node: yaml.Node, keys: Keys) -> Any:
        lines.setdefault(keys, node.start_mark.line + 1)
        if len(lines) > _MAX_VALUES or len(keys) > 20:
            raise InputError(f"{path}: too many values, or nested too deeply, for a config")
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*keys, k)) for k, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag.endswith(":null") else node.value.translate(_UNHIDE)
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, line = str(key_node.value), key_node.start_mark.line + 1
            if key in own:
                raise InputError(f"{path}, line {line}: the key {key!r} is given twice")
            lines[(*keys, key)] = line
            if key == "<<" and isinstance(value_node, yaml.MappingNode):
                merged |= convert(value_node, (*keys, key))
            else:
                own[key] = convert(value_node, (*keys, key))
        return merged | own

    # Inside { }, YAML would end a value at the brace of ${VARIABLE}, so that is hidden while it parses.
    text = re.sub(r"\$\{(\w+)\}", "\ue000\\1\ue001", read_text(path))
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        raise InputError(f"{path}, line {number + 1}: not valid YAML: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {error}") from error
    return root and convert(root, ()), lines
