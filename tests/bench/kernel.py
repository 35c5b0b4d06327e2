"""The programs that weir is measured against, attached through libbpf."""

import contextlib
import ctypes
import os
import socket
from collections.abc import Iterator
from ctypes import c_void_p

from harness import BUILD, Link

_libbpf = ctypes.CDLL("libbpf.so.1", use_errno=True)


def _failure(name: str) -> OSError:
    return OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def _pointer_from(name: str, *arguments: object) -> c_void_p:
    function = getattr(_libbpf, name)
    function.restype = c_void_p
    if (result := function(*arguments)) is None:
        raise _failure(name)
    return c_void_p(result)


@contextlib.contextmanager
def baseline_attached(name: str, link: Link) -> Iterator[None]:
    """A new instance of a program of baselines.bpf.c, in native XDP on the link."""
    with contextlib.ExitStack() as stack:
        loaded = _pointer_from("bpf_object__open", bytes(BUILD / "baselines.bpf.o"))
        stack.callback(_libbpf.bpf_object__close, loaded)
        if _libbpf.bpf_object__load(loaded) < 0:
            raise _failure("bpf_object__load")
        program = _pointer_from("bpf_object__find_program_by_name", loaded, name.encode())
        with link.receiver.entered():
            index = socket.if_nametoindex(link.rx)
            attached = _pointer_from("bpf_program__attach_xdp", program, index)
        stack.callback(_libbpf.bpf_link__destroy, attached)
        yield
