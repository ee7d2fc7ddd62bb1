"""This is the server's process. Settings arrive on stdin, and the address leaves on stdout.

The parent holds stdin open, so its end of file means that the parent has gone, however it went.
"""

import json
import os
import sys
import threading


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    watcher = threading.Thread(target=_exit_with_parent, daemon=True)
    watcher.start()
    # Whatever llama.cpp prints goes to the log, so that the pipe holds the address alone.
    to_parent = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = settings["path"]
    params.model_alias = {settings["model"]}
    params.api_keys = [settings["api_key"]]
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.ui = params.endpoint_slots = False
    params.verbosity = 1
    params.chat_template = settings["template"]
    if settings["template"]:
        # Thinking is a setting of the experiment, which a request turns on.
        params.default_template_kwargs = {"enable_thinking": "false"}
    params.n_parallel = settings["slots"]
    params.n_ctx = settings["slots"] * settings["context"]
    # Shifting would drop the start of a long conversation, where the skill is.
    params.ctx_shift = False
    # Earlier prompts are kept in memory, by default up to 8 GB.
    params.cache_ram_mib = 2048
    for cpu in (params.cpuparams, params.cpuparams_batch):
        cpu.n_threads = settings["threads"]
        cpu.poll = 0
    server = xllamacpp.Server(params)
    print(server.listening_address, file=to_parent, flush=True)
    watcher.join()


if __name__ == "__main__":
    main()
