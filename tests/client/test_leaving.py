"""Real processes, which end in every way just after making a record."""

import signal
import socket
import subprocess
import sys
import time
from textwrap import dedent, indent

import pytest

PROGRAM = """
import atexit, multiprocessing, os, signal, sys, threading, time
from concurrent.futures import ProcessPoolExecutor
atexit.register(lambda: [record(name) for name in last_words])
from cachemeter_client import Meter, leaving

last_words = []
meter = Meter(sys.argv[1], "key")

def record(name):
    meter.record({"usage": {}}, app=str(name))

def record_in_a_thread(name):
    thread = threading.Thread(target=lambda: Meter(sys.argv[1], "key").record({"usage": {}}, app=name))
    thread.start()
    thread.join()

def terminate():
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(20)

def die_by_default(*_):
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    terminate()

if __name__ == "__main__":
"""
WORKERS = """
    context = multiprocessing.get_context(sys.argv[2])
    record("parent")
    with context.Pool(2) as pool:
        pool.map(record, range(4))
    with ProcessPoolExecutor(2, mp_context=context) as executor:
        list(executor.map(record, range(4, 8)))
    child = context.Process(target=record, args=["child"])
    child.start()
    child.join()
"""
KILLED = -signal.SIGTERM
# Each makes the one record "a". With it, the exit status that it has without the client.
ENDINGS = {
    "SIGTERM": ("record('a'); terminate()", KILLED),
    "SIGTERM at the last line": ("record('a'); os.kill(os.getpid(), signal.SIGTERM)", KILLED),
    "a meter in a thread": ("record_in_a_thread('a'); terminate()", KILLED),
    "blocked in C": (
        """
        import ctypes
        record('a')
        threading.Timer(0.05, terminate).start()
        libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)
        libc.pthread_mutex_lock(mutex), libc.pthread_mutex_lock(mutex)
        """,
        KILLED,
    ),
    "a handler set before": ("signal.signal(signal.SIGTERM, lambda *_: sys.exit(7)); record('a'); terminate()", 7),
    "a handler set after": ("record('a'); signal.signal(signal.SIGTERM, lambda *_: os._exit(7)); terminate()", 7),
    "a handler that repeats the signal": (
        "signal.signal(signal.SIGTERM, die_by_default); record('a'); terminate()",
        KILLED,
    ),
    "such a handler, and a record from a thread": (
        "signal.signal(signal.SIGTERM, die_by_default); Meter(sys.argv[1], 'key')\n"
        "record_in_a_thread('a'); terminate()",
        KILLED,
    ),
    "a handler that looks for an earlier one": (
        "record('a'); sys.exit(7 if signal.signal(signal.SIGTERM, print) is signal.SIG_DFL else 1)",
        7,
    ),
    "asyncio's handler": (
        """
        import asyncio
        async def main():
            stop = asyncio.Event()
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
            record('a')
            os.kill(os.getpid(), signal.SIGTERM)
            await stop.wait()
        asyncio.run(main())
        """,
        0,
    ),
    "an ignored signal": (
        "signal.signal(signal.SIGTERM, signal.SIG_IGN); record('a'); os.kill(os.getpid(), signal.SIGTERM)",
        0,
    ),
    "a child that is terminated at once": (
        """
        record('a')
        child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[20])
        child.start(), child.terminate(), child.join()
        sys.exit(-child.exitcode)
        """,
        15,
    ),
    "a stream that is still open": (
        """
        class Stream:
            _iterator = (event for event in [{"type": "message_start", "message": {"usage": {}}}])
            response = type("Response", (), {"close": None, "aclose": None})()
        stream = Stream()
        meter._begin({}, {"app": "a"}, None).watch(stream)
        next(stream._iterator)
        os._exit(0)
        """,
        0,
    ),
    "os._exit": ("record('a'); os._exit(3)", 3),
    "a later exit hook": ("last_words.append('a')", 0),
}


def run(folder, code, *arguments):
    script = folder / "app.py"
    script.write_text(PROGRAM + indent(dedent(code), "    "))
    return subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True, timeout=15)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_send_each_record_once(receiver, tmp_path, method):
    assert run(tmp_path, WORKERS, receiver.url, method).returncode == 0
    assert sorted(record["app"] for record in receiver.records()) == [*"01234567", "child", "parent"]


def test_a_fork_does_not_inherit_a_lock_that_the_sender_holds(receiver, tmp_path):
    code = """
        import socket
        lock, look_up = threading.Lock(), socket.getaddrinfo
        def slow_look_up(*arguments):
            with lock:
                time.sleep(0.1)
                return look_up(*arguments)
        socket.getaddrinfo = slow_look_up
        record("parent")
        while not lock.locked():
            meter.flush(0.001)
        child = multiprocessing.get_context("fork").Process(target=record, args=["child"])
        child.start()
        child.join()
    """
    assert run(tmp_path, code, receiver.url).returncode == 0
    assert [record["app"] for record in receiver.records()] == ["parent", "child"]


@pytest.mark.parametrize("name", ENDINGS)
def test_the_record_arrives_and_the_exit_status_stays(receiver, tmp_path, name):
    code, status = ENDINGS[name]
    result = run(tmp_path, code, receiver.url)
    assert (result.returncode, [record["app"] for record in receiver.records()]) == (status, ["a"]), result.stderr


@pytest.mark.parametrize("name", ["SIGTERM", "a handler set before", "os._exit"])
def test_a_server_that_never_answers_delays_the_exit_only_so_long_and_is_logged(tmp_path, name):
    code, status = ENDINGS[name]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        began = time.monotonic()
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        result = run(tmp_path, f"leaving.LEAVING.seconds_left = 0.2; {code}", url)
    assert result.returncode == status and "dropped usage records" in result.stderr
    assert time.monotonic() - began < 4
