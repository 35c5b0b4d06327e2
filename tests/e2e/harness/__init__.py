"""What the end-to-end tests share. conftest.py holds the fixtures; test_harness.py shows both."""

from .environment import BUILD, CAMPUS80, CAPTURES, IN_VM, SOURCE, TRAFFIC, WEIR, patience, scaled
from .network import Link, Namespace
from .pcap import read_pcap, write_pcap
from .process import Process, run, wait_until
from .program import Weir, flows_of, line_of, parse_reports, piped_traffic, traffic_file

__all__ = [
    "BUILD",
    "CAMPUS80",
    "CAPTURES",
    "IN_VM",
    "SOURCE",
    "TRAFFIC",
    "WEIR",
    "Link",
    "Namespace",
    "Process",
    "Weir",
    "flows_of",
    "line_of",
    "parse_reports",
    "patience",
    "piped_traffic",
    "read_pcap",
    "run",
    "scaled",
    "traffic_file",
    "wait_until",
    "write_pcap",
]
