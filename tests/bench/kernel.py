"""The few calls of libbpf that the benchmarks need."""

import contextlib
import ctypes
import os
import socket
import time
from ctypes import c_char_p, c_int, c_size_t, c_uint32, c_void_p
from pathlib import Path

from harness import BUILD

_libbpf = ctypes.CDLL("libbpf.so.1", use_errno=True)


def _call(name, *arguments, returns=c_int):
    function = getattr(_libbpf, name)
    function.restype = returns
    result = function(*arguments)
    if result is None or result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return c_void_p(result) if returns is c_void_p else result


class _TestRun(ctypes.Structure):
    """The start of struct bpf_test_run_opts."""

    _fields_ = [
        ("size", c_size_t),
        ("data_in", c_char_p),
        ("data_out", c_void_p),
        ("data_size_in", c_uint32),
        ("data_size_out", c_uint32),
        ("context_in", c_void_p),
        ("context_out", c_void_p),
        ("context_size_in", c_uint32),
        ("context_size_out", c_uint32),
        ("verdict", c_uint32),
        ("repeat", c_int),
    ]


@contextlib.contextmanager
def _closing(descriptor):
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def run_time_statistics():
    """While in this context, the kernel times every run of every BPF program."""
    return _closing(_call("bpf_enable_stats", 0))


def xdp_program(link):
    """A context for the descriptor of the program on the link's receiving end."""
    xdp = link.receiver.interface(link.rx)["xdp"]
    assert xdp["mode"] == 1, "the program is not attached in native mode"
    return _closing(_call("bpf_prog_get_fd_by_id", xdp["prog"]["id"]))


def run_time(program):
    """Nanoseconds and runs so far. Tail calls are charged to the program that began the run."""
    lines = Path(f"/proc/self/fdinfo/{program}").read_text().splitlines()
    fields = dict(line.split(":", 1) for line in lines)
    return int(fields["run_time_ns"]), int(fields["run_cnt"])


def repeated_run(program, frame, repeat):
    """CPU nanoseconds for each of `repeat` test runs. Nothing is sent."""
    options = _TestRun(ctypes.sizeof(_TestRun), frame, data_size_in=len(frame), repeat=repeat)
    start = time.thread_time_ns()
    _call("bpf_prog_test_run_opts", program, ctypes.byref(options))
    return (time.thread_time_ns() - start) / repeat


@contextlib.contextmanager
def baseline_attached(name, links):
    """One instance of a program of baselines.bpf.c, in native XDP on each link."""
    with contextlib.ExitStack() as stack:
        loaded = _call("bpf_object__open", bytes(BUILD / "baselines.bpf.o"), returns=c_void_p)
        stack.callback(_libbpf.bpf_object__close, loaded)
        _call("bpf_object__load", loaded)
        program = _call("bpf_object__find_program_by_name", loaded, name.encode(), returns=c_void_p)
        for link in links:
            with link.receiver.entered():
                index = socket.if_nametoindex(link.rx)
                attached = _call("bpf_program__attach_xdp", program, index, returns=c_void_p)
            stack.callback(_libbpf.bpf_link__destroy, attached)
        yield
