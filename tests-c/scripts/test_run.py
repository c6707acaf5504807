"""halide-ze run: the program behaves as it would have alone."""

import contextlib
import os
import select
import signal
import subprocess
import sys

import pytest
from harness import COMMAND, PROGRAMS, check_workload, environment, run

# Prints each signal that it gets, until SIGTERM.
LISTENER = """
import signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGRTMIN}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGTERM:
    print(int(number), flush=True)
"""


@contextlib.contextmanager
def started(*program, **options):
    """The command, in a group of its own, once the program has said that it is ready."""
    options = options or {"start_new_session": True}
    command = [COMMAND, "run", "--", *program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment(), **options) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_run_keeps_arguments_and_status():
    reached = run(COMMAND, "run", "--", PROGRAMS / "stock")
    check_workload(reached)
    assert "nothing reached" not in reached.stderr
    missed = run(
        COMMAND, "run", "--", "sh", "-c", 'echo "$1"; exit 7', "sh", "--json $HOME", status=7
    )
    assert missed.stdout == "--json $HOME\n" and "nothing reached" in missed.stderr
    run(COMMAND, "run", "--", "sh", "-c", "kill -SEGV $$", status=-signal.SIGSEGV)
    assert "No such file" in run(COMMAND, "run", "--", "absent-program", status=127).stderr


def test_run_forwards_signals():
    script = 'trap "exit 9" TERM; echo ready; while :; do sleep 0.05; done'
    with subprocess.Popen(
        [COMMAND, "run", "sh", "-c", script], stdout=subprocess.PIPE, env=environment()
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        process.terminate()
        assert process.wait() == 9


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once(send):
    with started(sys.executable, "-c", LISTENER) as process:
        # The command is held up, so that a second delivery could not merge with the first.
        if send is os.killpg:
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
        send(process.pid, signal.SIGINT)
        assert int(process.stdout.readline()) == signal.SIGINT
        process.send_signal(signal.SIGCONT)
        # The higher number is taken later, so this cannot overtake a second delivery.
        process.terminate()
        assert process.wait() == 0 and process.stdout.read() == b""


def test_any_signal_is_passed_on():
    with started(sys.executable, "-c", LISTENER) as process:
        process.send_signal(signal.SIGRTMIN)
        assert int(process.stdout.readline()) == signal.SIGRTMIN


def test_a_groups_signal_reaches_a_program_that_has_left_the_group():
    with started(sys.executable, "-c", "import os; os.setpgid(0, 0)" + LISTENER) as process:
        os.killpg(process.pid, signal.SIGINT)
        assert int(process.stdout.readline()) == signal.SIGINT


def test_a_job_stops_and_continues():
    with started(sys.executable, "-c", LISTENER, preexec_fn=os.setpgrp) as process:
        os.killpg(process.pid, signal.SIGTSTP)
        assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
        os.killpg(process.pid, signal.SIGCONT)
        process.terminate()
        assert process.wait() == 0


def test_the_program_dies_with_the_command():
    with started("sh", "-c", "echo ready; exec sleep 1000") as process:
        process.kill()
        assert process.communicate(timeout=20)[0] == b""


def test_a_pipe_ends_when_the_program_closes_it():
    with started("sh", "-c", "echo ready; exec sleep 1000 >&-") as process:
        assert select.select([process.stdout], [], [], 20)[0] and process.stdout.read() == b""
        assert process.poll() is None


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_the_status_survives_a_bad_standard_error(redirection):
    run("sh", "-c", f'"$0" run -- sh -c "exit 7" {redirection}', COMMAND, status=7)
    run("sh", "-c", f'"$0" run -- absent-program {redirection}', COMMAND, status=127)
    run("sh", "-c", f'"$0" run --profile "$1" {redirection}', COMMAND, PROGRAMS / "stock")


def test_the_status_survives_a_pipe_that_nobody_reads():
    reader, writer = os.pipe()
    os.close(reader)
    command = [COMMAND, "run", "sh", "-c", "exit 7"]
    assert subprocess.run(command, stderr=writer, env=environment()).returncode == 7
    os.close(writer)


@pytest.mark.parametrize("ignored", [[], [signal.SIGHUP, signal.SIGPIPE, signal.SIGCHLD]])
def test_ignored_and_blocked_signals_are_inherited(ignored):
    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)

    def state(*wrapper):
        command = [*wrapper, "grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
        return subprocess.check_output(command, preexec_fn=prepare, env=environment())

    assert state(COMMAND, "run", "--") == state()


def test_descriptors_are_inherited_open_or_closed():
    def descriptors(*wrapper):
        return run("sh", "-c", '"$@" ls /proc/self/fd <&- 2>&- 7</dev/null', "sh", *wrapper).stdout

    assert descriptors(COMMAND, "run", "--") == descriptors("env") == "0\n1\n7\n"


def test_a_bad_tmpdir_stops_nothing():
    assert run(COMMAND, "run", "printenv", "TMPDIR", TMPDIR="/absent").stdout == "/absent\n"
    result = run(COMMAND, "run", "--profile", PROGRAMS / "stock", TMPDIR="/absent")
    check_workload(result)
    assert "allocations reused" in result.stderr


def test_the_status_of_a_program_that_handles_an_interrupt_is_kept():
    script = 'trap "exit 5" INT; echo ready; while :; do sleep 0.05; done'
    with started("sh", "-c", script) as process:
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 5
