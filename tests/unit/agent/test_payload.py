import zlib

import pytest

from cephbench.agent.engines.payload import Content, Payload
from cephbench.librados.binding import ffi


def content(payload, index, size=4096):
    pointer = payload.of(index)
    return ffi.buffer(pointer, size)[:]


def test_objects_do_not_compress():
    data = content(Payload("a", 2**20, None), 7, 2**20)
    assert len(zlib.compress(data)) >= len(data)


def test_objects_differ_by_index_and_by_client():
    payloads = Payload("read0.0", 4096, None), Payload("read0.1", 4096, None)
    assert len({content(payloads[0], index) for index in range(5000)}) == 5000
    assert content(payloads[0], 3) != content(payloads[1], 3)


def test_another_process_would_recognise_an_object_but_not_a_damaged_one():
    data = bytearray(content(Payload("a", 4096, None), 3))
    assert Payload("a", 4096, None).matches(3, ffi.from_buffer(data))
    data[-1] ^= 1
    assert not Payload("a", 4096, None).matches(3, ffi.from_buffer(data))


@pytest.mark.parametrize("percent", [None, 50])
def test_content_is_the_same_however_it_is_cut(percent):
    coarse, fine = Content("a", 9 * 2**20, percent), Content("a", 4096, percent)
    whole = coarse.at(7, 0, 9 * 2**20)
    assert all(fine.matches(7, offset, whole[offset : offset + 4096]) for offset in range(0, len(whole), 4096))
    assert all(fine.matches(7, offset, whole[offset : offset + 4093]) for offset in range(0, 2**20, 4093))
    assert not fine.matches(8, 0, whole[:4096])
    assert not fine.matches(7, 4096, whole[:4096])


@pytest.mark.parametrize("percent", [0, 25, 50, 75, 99])
@pytest.mark.parametrize("size", [8192, 2**16 + 3])
def test_data_compresses_by_the_share_that_was_asked(percent, size):
    data = content(Payload("a", size, percent), 7, size)
    assert len(zlib.compress(data)) / size == pytest.approx(1 - percent / 100, abs=0.03)


@pytest.mark.parametrize("percent", [0, 99])
def test_no_block_comes_twice_though_objects_start_at_one_place_in_the_ring(percent):
    contents, turn = [Content(name, 2**16, percent) for name in ("a", "b")], 4_194_301
    objects = [bytes(each.at(index, 0, 2**16)) for each in contents for index in range(0, 50 * turn, turn)]
    objects.append(bytes(contents[0].at(0, 4096 * turn, 2**16)))
    assert len({data[start : start + 4096] for data in objects for start in range(0, 2**16, 4096)}) == 101 * 16
