"""`python PATH/train/__main__.py SPEC REPEAT DATA`: one process of a built-in run.

With `--fork-server` as its only argument, it is the parent of many such processes. With `--hf`, it answers
the planner's questions on models of transformers. With `--probes SPEC REPEAT`, it runs a node's probes.
Started by its path, so that any interpreter with the framework will do, and sees none of our other packages.
"""

import json
import sys
from importlib import util
from pathlib import Path


def main(spec: str, repeat: str, data: str) -> None:
    from trainmark.train.entry import run_worker
    from trainmark.train.errors import exit_on_input_error

    stored = json.loads(Path(spec).read_text())
    with exit_on_input_error():
        run_dir = str(Path(spec).with_name(f"r{repeat}"))
        run_worker(stored["settings"], int(repeat), data, run_dir, why=stored.get("why", False))


def probe(spec: str, repeat: str) -> None:
    from trainmark.train.backends.shared.imports import import_without_collecting

    import_without_collecting("torch")
    from trainmark.train.probes.entry import run_probes

    run_probes(json.loads(Path(spec).read_text())["settings"], Path(spec).with_name(f"r{repeat}"))


def _import_own_package() -> None:
    here = Path(__file__).resolve().parent
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != here]
    spec = util.spec_from_file_location("trainmark", here.parent / "__init__.py")
    assert spec and spec.loader
    sys.modules["trainmark"] = util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["trainmark"])


def _arguments() -> list[str]:
    if sys.argv[1:] != ["--fork-server"]:
        return sys.argv[1:]
    from trainmark.train.entry import preload_framework
    from trainmark.train.fork_server import serve

    sys.argv[1:] = serve(preload_framework)
    return sys.argv[1:]


_import_own_package()
if sys.argv[1:] == ["--hf"]:
    from trainmark.train.hf_questions import answer_questions

    answer_questions()
elif sys.argv[1] == "--probes":
    probe(*sys.argv[2:])
else:
    main(*_arguments())
