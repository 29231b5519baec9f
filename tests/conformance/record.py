"""Runs every case on a GPU, in worker processes: a refused kernel can abort the compiler."""

import collections
import multiprocessing
import multiprocessing.connection

import torch
import triton

from answers import Answer, Recording

# Workers inherit the launches, so the parent must not touch CUDA before the last one has started.
_processes = multiprocessing.get_context("fork")
SECONDS_OF_SILENCE = 90  # after which the kernels still running are taken to hang


def _serve(launches, connection):
    while True:
        launch_index, case_indices = connection.recv()
        launch = launches[launch_index]
        try:
            connection.send(launch.run([launch.cases[index] for index in case_indices]))
        except Exception as error:
            while error.__cause__:
                error = error.__cause__
            first_line = str(error).strip().partition("\n")[0]
            connection.send(f"{type(error).__name__}: {first_line}")


class _Worker:
    def __init__(self, launches):
        self.connection, other_end = _processes.Pipe()
        self._process = _processes.Process(target=_serve, args=(launches, other_end), daemon=True)
        self._process.start()
        other_end.close()

    def result(self):
        """The outputs by name, or a string that says why there are none."""
        try:
            return self.connection.recv()
        except EOFError:
            return "the compiler aborted or the kernel hung"

    def stop(self):
        self._process.kill()
        self._process.join()


def record(launches, jobs):
    tasks = collections.deque(
        (index, range(len(launch.cases))) for index, launch in enumerate(launches)
    )
    outputs, refused, idle, busy = {}, {}, [], {}
    while tasks or busy:
        while tasks and len(busy) < jobs:
            worker, task = idle.pop() if idle else _Worker(launches), tasks.popleft()
            worker.connection.send(task)
            busy[worker.connection] = worker, task
        finished = multiprocessing.connection.wait(list(busy), SECONDS_OF_SILENCE)
        if not finished:
            for worker, _ in busy.values():
                worker.stop()
        for connection in finished:
            worker, (launch_index, case_indices) = busy.pop(connection)
            result = worker.result()
            if isinstance(result, dict):
                outputs.update(result)
                idle.append(worker)
                continue
            worker.stop()  # a CUDA error would stick to its process
            if len(case_indices) > 1:
                tasks.extend((launch_index, [index]) for index in case_indices)
            else:
                refused[launches[launch_index].cases[case_indices[0]].name] = result
    for worker in idle:
        worker.stop()
    machine = {
        "gpu": torch.cuda.get_device_name(),
        "triton": triton.__version__,
        "torch": str(torch.__version__),
    }
    names = [case.name for launch in launches for case in launch.cases if case.name in outputs]
    answers = {name: Answer(outputs[name].bits.size, outputs[name]) for name in names}
    return Recording(machine, answers, dict(sorted(refused.items())))
