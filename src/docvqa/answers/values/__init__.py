"""The one reading of a value, which scoring, voting and the checks of solvers and tools share.

A text is read as a key. Equal keys are the same value, and so are two keys of which one only leaves out what
the other states, such as a currency. No text makes a function here raise, and each takes linear time.
"""

from docvqa.answers.values.amounts import asked_scale, without_thousands
from docvqa.answers.values.keys import agree, group_keys
from docvqa.answers.values.reading import list_items, may_be_same, scalar_key, value_key
from docvqa.answers.values.search import tokens_in, values_in
from docvqa.answers.values.spelling import composed

__all__ = [
    "agree",
    "asked_scale",
    "composed",
    "group_keys",
    "list_items",
    "may_be_same",
    "scalar_key",
    "tokens_in",
    "value_key",
    "values_in",
    "without_thousands",
]
