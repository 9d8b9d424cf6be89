import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from docvqa.models.cache_folder import CacheFolder

MB = 2**20


def key(number):
    return hashlib.sha256(str(number).encode()).hexdigest()


@pytest.fixture
def folder(tmp_path):
    with closing(CacheFolder(tmp_path, 64 * MB)) as made:
        yield made


def test_writers_that_race_all_get_the_first_value(folder):
    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(lambda n: [folder.setdefault(key(k), [n]) for k in range(50)], range(8)))
    assert all(own == [folder.get(key(k)) for k in range(50)] for own in seen)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-3], lambda data: data.replace(b"red", b"rod")]
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(folder, tmp_path, damage):
    folder.setdefault(key(1), "red")
    [file] = tmp_path.glob("*/*")
    file.write_bytes(damage(file.read_bytes()))
    assert folder.get(key(1)) is None
    assert folder.setdefault(key(1), "blue") == folder.get(key(1)) == "blue"
    assert list(tmp_path.glob("*/*")) == [file]


def test_several_writers_keep_to_one_limit(tmp_path):
    for writer in range(4):
        with closing(CacheFolder(tmp_path, 16 * MB)) as folder:
            for number in range(400):
                folder.setdefault(key((writer, number)), "x" * 24_000)
    assert 8 * MB < sum(file.stat().st_size for file in tmp_path.glob("*/*")) < 16 * MB


def test_what_was_used_longest_ago_goes_first(tmp_path):
    used, unused, new = (f"00{key(number)[2:]}" for number in range(3))
    with closing(CacheFolder(tmp_path, 16 * MB)) as folder:
        for age, name in enumerate((used, unused)):
            folder.setdefault(name, "x" * 6 * MB)
            os.utime(tmp_path / "00" / name[2:], (age, age))
    with closing(CacheFolder(tmp_path, 16 * MB)) as folder:
        folder.get(used)
        folder.setdefault(new, "x" * 6 * MB)
    assert [bool(folder.get(name)) for name in (used, unused, new)] == [True, False, True]


def test_a_folder_that_cannot_be_written_loses_no_value_and_warns_once(tmp_path, caplog):
    (tmp_path / "file").touch()
    with closing(CacheFolder(tmp_path / "file", 16 * MB)) as folder:
        assert [folder.setdefault(key(number), number) for number in (1, 2)] == [1, 2]
    assert caplog.text.count("new replies are not cached") == 1
