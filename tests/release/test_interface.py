"""A program that follows a released manual keeps working, and so do the names that its runs stored."""

from pathlib import Path

import pytest

from tests.release import interface

LINES = Path(__file__).with_name("released.txt").read_text().splitlines()


def released(*kinds):
    lines = {line for line in LINES if line.partition(" ")[0] in kinds}
    assert lines
    return lines


@pytest.mark.parametrize(
    ("kinds", "offered"),
    [
        ("command flag script", interface.commands),
        ("config", interface.configs),
        ("key", interface.keys),
        ("template", interface.templates),
        ("setting", interface.stored_settings),
        ("field", interface.stored_fields),
    ],
)
def test_nothing_that_was_released_has_gone(kinds, offered):
    assert sorted(released(*kinds.split()) - set(offered())) == []


def test_the_python_names_of_the_manual_are_there():
    lines = sorted(released("name", "members", "arguments"))
    assert [gone for line in lines for gone in interface.missing_from_python(line)] == []


@pytest.mark.parametrize(
    "line",
    [
        "name docvqa.tools.Nothing",
        "members docvqa.Asked answer nothing",
        "arguments docvqa.ask question document",
        "arguments docvqa.ask document * nothing",
    ],
)
def test_a_python_name_that_has_gone_is_noticed(line):
    assert len(interface.missing_from_python(line)) == 1


def test_a_setting_added_to_a_released_part_leaves_its_fingerprint_alone():
    then = released("setting")
    parts = {line.split()[1] for line in then}
    new = [line for line in sorted(set(interface.stored_settings()) - then) if line.split()[1] in parts]
    assert "setting Agent role added" in then
    assert [line for line in new if not line.endswith(" added")] == []
