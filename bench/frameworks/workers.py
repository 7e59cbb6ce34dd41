"""Prepares benchmarks in many processes at once, since compiling takes minutes, and times each on a quiet machine."""

import multiprocessing
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait

from bursts import Figures

PROCESSES = multiprocessing.get_context("forkserver")
TIMED_TOGETHER = 4  # workers, in one pause of the others
SECONDS_TO_DRAIN = 0.2  # for the GPU to finish what the paused workers had launched


@dataclass
class Job:
    names: Figures  # that its lines begin with
    prepare: Callable[[], Callable[[], list[Figures]]]  # compiles and checks, and returns what times


def work(job: Job, connection: Connection) -> None:
    os.setpgrp()  # so that a signal also reaches the compilers that it starts
    timer = job.prepare()
    connection.send(None)
    connection.recv()
    connection.send(timer())
    connection.recv()  # its teardown would disturb the next worker's timing


class Worker:
    def __init__(self, job: Job) -> None:
        self.names, self.start = job.names, time.monotonic()
        self.connection, theirs = PROCESSES.Pipe()
        self.process = PROCESSES.Process(target=work, args=(job, theirs))
        self.process.start()
        theirs.close()

    def signal(self, number: int) -> None:
        assert self.process.pid
        for send in (os.kill, os.killpg):  # a new worker has no group yet
            with suppress(ProcessLookupError):
                send(self.process.pid, number)

    def results(self, patience: float) -> list[Figures]:
        self.signal(signal.SIGCONT)
        try:
            if self.connection.poll():
                self.connection.send(self.connection.recv())
                if self.connection.poll(patience):
                    return [self.names | figures for figures in self.connection.recv()]
            return [self.names | {"error": f"it was not done in {patience:g} s"}]
        except (EOFError, ConnectionError):
            return [self.names | {"error": "its process died"}]
        finally:
            self.signal(signal.SIGSTOP)


def results_of(jobs: Iterable[Job], at_once: int, patience: float) -> Iterator[Figures]:
    """Keeps `at_once` workers preparing. All of them are paused while the finished ones are timed, one by one."""
    queue = deque(jobs)
    preparing: list[Worker] = []
    finished: list[Worker] = []
    try:
        while queue or preparing:
            while queue and len(preparing) < at_once:
                preparing.append(Worker(queue.popleft()))
            answered = wait([worker.connection for worker in preparing], timeout=1)
            for worker in list(preparing):
                seconds = time.monotonic() - worker.start
                if worker.connection in answered or seconds > patience:
                    print(*worker.names.values(), f"took {seconds:.0f} s to prepare", file=sys.stderr)
                    preparing.remove(worker)
                    finished.append(worker)
            if len(finished) < TIMED_TOGETHER and preparing:
                continue
            for worker in preparing + finished:
                worker.signal(signal.SIGSTOP)
            time.sleep(SECONDS_TO_DRAIN)
            for worker in finished:
                yield from worker.results(patience)
            while finished:
                finished.pop().signal(signal.SIGKILL)
            for worker in preparing:
                worker.signal(signal.SIGCONT)
    finally:
        for worker in preparing + finished:
            worker.signal(signal.SIGKILL)
