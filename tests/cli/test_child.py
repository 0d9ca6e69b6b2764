"""jupyter gpu run: input, output, signals and exit status pass through."""

import os
import signal
import sys

import psutil
import pytest

from tests.support.shell import COMMAND, line_from
from tests.support.waiting import until

# Names each signal that it gets, and ends on SIGUSR2.
LISTENER = """
import signal
numbers = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
assert not signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
print("ready", flush=True)
while (got := signal.sigwaitinfo(numbers)).si_signo != signal.SIGUSR2:
    print(signal.Signals(got.si_signo).name, "relayed" if got.si_pid else "typed", flush=True)
"""
LISTEN = ("run", "--auto", "--", sys.executable, "-S", "-c", LISTENER)


def test_streams_descriptors_and_the_exit_status_are_the_commands(shell):
    reader, writer = os.pipe()
    script = f"cat; echo oops >&2; echo extra >/dev/fd/{writer}; exit 42"
    done = shell.run(
        "run", "--auto", "-q", "sh", "-c", script, input="in\x1b\n", status=42, pass_fds=[writer]
    )
    assert (done.stdout, done.stderr, os.read(reader, 99)) == ("in\x1b\n", "oops\n", b"extra\n")
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("name", ["INT", "KILL", "SEGV", "PIPE"])
def test_death_by_a_signal_is_passed_on(shell, name):
    status = -getattr(signal, f"SIG{name}")
    assert shell.run("run", "sh", "-c", f"ulimit -c 0; kill -{name} $$", status=status).stderr == ""


@pytest.mark.parametrize("wait", [[], ["--wait"]])
def test_a_command_that_cannot_run_has_the_shells_status(shell, wait):
    (shell.root / "data").touch()
    assert "no-such cannot be run" in shell.run("run", *wait, "no-such", status=127).stderr
    assert "Permission denied" in shell.run("run", *wait, "./data", status=126).stderr


def test_signals_reach_the_command_which_decides_what_happens(shell):
    process = shell.start(*LISTEN)
    assert line_from(process.stdout) == "ready"
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1):
        process.send_signal(number)
        assert line_from(process.stdout) == f"{number.name} relayed"
    process.send_signal(signal.SIGUSR2)
    assert process.wait(60) == 0


def test_ctrl_c_arrives_once(shell):
    window = shell.window(*LISTEN)
    window.shows("ready")
    window.type("\x03")
    window.shows("SIGINT typed")
    window.process.send_signal(signal.SIGUSR2)
    assert window.wait() == 0
    assert window.text.count("SIGINT") == 1


def test_a_shell_can_pause_it_and_the_command_has_the_terminal(shell):
    window = shell.window(program=["bash", "--norc", "-i"], env={"PS1": "$ "}, columns=200)
    window.type(f"{COMMAND} run --auto sh -c 'echo ask$((1+1)); read x </dev/tty; echo got $x; exit 7'\n")
    window.shows("ask2")
    window.type("\x1a")
    window.shows("Stopped")
    [ours] = psutil.Process(window.process.pid).children()
    [command] = [child for child in ours.children() if child.name() == "sh"]
    until(lambda: command.status() == psutil.STATUS_STOPPED)
    window.type("fg; echo status $?\n")
    until(lambda: command.status() == psutil.STATUS_SLEEPING)
    window.type("this\n")
    window.shows("got this\nstatus 7")
