"""A network namespace that has only loopback, and a way for a test to call functions inside it."""

import os
import pickle
import sys
import threading
from pathlib import Path

from support.real import start_without_network

_SERVE = f"import sys; sys.path[:0] = {[str(Path(__file__).parents[1])]}; from support.namespace import serve; serve()"


class Namespace:
    """`prefix` goes before a command that is to run inside."""

    def __init__(self):
        self.process, self.prefix = start_without_network("-c", _SERVE)
        self._lock = threading.Lock()
        self.call(os.getpid)

    def call(self, function, *args):
        """Call a module's function inside, and return its result or raise its error."""
        with self._lock:
            pickle.dump((function, args), self.process.stdin)
            self.process.stdin.flush()
            result, error = pickle.load(self.process.stdout)
        if error:
            raise error
        return result

    def build(self, env, function, *args):
        """Call a function inside, and return a proxy for its result. All of its calls have the environment `env`."""
        return Proxy(self, env, self.call(_keep, env, function, args))

    def close(self):
        self.process.kill()
        self.process.communicate()


class Proxy:
    """Calls the methods of an object that is inside a namespace."""

    def __init__(self, namespace, env, number):
        self._namespace = namespace
        self._env = env
        self._number = number

    def __getattr__(self, name):
        return lambda *args, **options: self._namespace.call(_invoke, self._env, self._number, name, args, options)


_kept = []


def _keep(env, function, args):
    _set_environment(env)
    _kept.append(function(*args))
    return len(_kept) - 1


def _invoke(env, number, name, args, options):
    _set_environment(env)
    return getattr(_kept[number], name)(*args, **options)


def _set_environment(env):
    os.environ.clear()
    os.environ.update(env)


def serve():
    while sys.stdin.buffer.peek():
        function, args = pickle.load(sys.stdin.buffer)
        try:
            answer = (function(*args), None)
        except Exception as error:
            answer = (None, error)
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
