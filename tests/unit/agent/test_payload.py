import zlib

from cephbench.agent.engines.payload import Content, Payload
from cephbench.librados.binding import ffi


def content(payload, index, size=4096):
    return ffi.buffer(payload.of(index), size)[:]


def test_objects_do_not_compress():
    data = content(Payload("a", 2**20), 7, 2**20)
    assert len(zlib.compress(data)) >= len(data)


def test_objects_differ_by_index_and_by_client():
    payloads = Payload("read0.0", 4096), Payload("read0.1", 4096)
    assert len({content(payloads[0], index) for index in range(5000)}) == 5000
    assert content(payloads[0], 3) != content(payloads[1], 3)


def test_another_process_would_recognise_an_object_but_not_a_damaged_one():
    data = bytearray(content(Payload("a", 4096), 3))
    assert Payload("a", 4096).matches(3, ffi.from_buffer(data))
    data[-1] ^= 1
    assert not Payload("a", 4096).matches(3, ffi.from_buffer(data))


def test_content_is_the_same_however_it_is_cut():
    coarse, fine = Content("a", 9 * 2**20), Content("a", 4096)
    whole = coarse.at(7, 0, 9 * 2**20)
    assert all(fine.matches(7, offset, whole[offset : offset + 4096]) for offset in range(0, len(whole), 4096))
    assert not fine.matches(8, 0, whole[:4096])
    assert not fine.matches(7, 4096, whole[:4096])
