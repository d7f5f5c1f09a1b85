"""Writes docs/commands.md and docs/python.md from the code: python scripts/reference.py."""

import ast
import importlib
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, is_typeddict

from earthdog.cli import app

DOCS = Path(__file__).parents[1] / "docs"
FOOTER = "`scripts/reference.py` writes this page from the code, and a test keeps it true.\n"

COMMANDS_TEXT = """\
# Commands

This page lists every command and flag, as `earthdog COMMAND --help` does.

- Results go to stdout, and progress and warnings to stderr. A mistake gets one line, with its cause
  and its fix. The exit status is then 1, or 2 if the command line could not be parsed.
- `--soil` is another name for `--domain`. Turn a switch off as `--split=false`.
- A `--config` file is TOML, and its keys are the flags, with underscores. It cannot hold `out`,
  `server`, `resume` or `json`, nor the `policy` of `eval` and `collect`.
- [Python](python.md) has the same calls as functions.
"""

PYTHON_TEXT = """\
# Python

This page lists every public name. A name with no module is in `earthdog` itself, and
`import earthdog` also registers [the Gymnasium environments](gymnasium.md).

- A function's keywords are [its command's flags](commands.md), with underscores, and `--soil` is
  `domain=`. That also takes a mapping of parameters, or a list of several domains.
- Most return what their command prints with `--json`, as a `TypedDict` whose keys a type checker
  knows. A mistake raises `UserError`.
- A task's name, such as `"excavation"`, means its newest version, and an id such as
  `"Excavation-v0"` means that version alone.
"""

COMMANDS = {
    "train": "learners.md",
    "train earthworks": "methods.md#on-earthworks",
    "train excavation": "methods.md",
    "train herding": "herding.md",
    "train flock": "flock.md#training",
    "eval": "agents.md",
    "collect": "log.md",
    "log": "log.md",
    "log list": "log.md#look-at-a-run",
    "log show": "log.md#look-at-a-run",
    "log tail": "log.md#look-at-a-run",
    "log import": "real-machines.md#importing-a-folder",
    "log verify": "log.md#verify",
    "log export": "log.md#export",
    "replay": "log.md#replay",
    "view": "viewer.md",
    "estimator": "estimators.md",
    "study": "studies.md",
    "report": "studies.md#reports",
    "volume": "surveys.md#cut-and-fill",
    "plan": "site.md",
    "urdf": "real-machines.md#guiding-the-machine",
    "serve": "server.md",
    "status": "server.md#its-load",
    "certificate": "server.md#tls-and-tokens",
    "token": "server.md#tls-and-tokens",
}
"""The page that explains each. A subcommand that is left out has none of its own."""

NAMES = {
    "Training and testing": {
        "train": "learners.md",
        "evaluate collect load_policy Policy earthdog.policy.BatchPolicy": "agents.md",
        "study report": "studies.md",
        "view": "viewer.md",
        "describe draw_ground": "excavation.md",
        "train_estimator predict_soil": "estimators.md",
        "UserError": "architecture.md#errors-and-files",
    },
    "Your own methods": {
        "Learner Setup Transitions Features": "learners.md#a-learner",
        "Sampler Progress": "learners.md#a-sampler",
        "Estimator earthdog.excavation.evidence.FEATURES": "learners.md#an-estimator",
        "Method METHODS": "learners.md#a-digging-method",
    },
    "Environments": {
        "earthdog.envs.sb3.BatchedVecEnv": "gymnasium.md#stable-baselines3",
        "earthdog.envs.pettingzoo.parallel_env": "flock.md#pettingzoo",
        "earthdog.flock.features.dog_features earthdog.flock.features.to_actions "
        "earthdog.flock.features.PARTS": "flock.md#your-own-agent",
    },
    "Logs": {
        "open_log earthdog_storage.reader.Log earthdog_storage.episodes.Summary "
        "earthdog_storage.episodes.Episode": "log.md#read-it-from-python",
        "with_states": "log.md#compact-logs",
        "earthdog_storage.reader.DamagedLogWarning earthdog_storage.verify.verify_log": (
            "log.md#verify"
        ),
        "earthdog.replay.verify_replay earthdog.replay.compare_domains earthdog.video.film": (
            "log.md#replay"
        ),
        "earthdog.commands.export.export_log": "log.md#export",
    },
    "Surveys and plans": {"volume read_surface": "surveys.md", "plan": "site.md"},
    "Real machines": {
        "Pose observe Arc action_to_arc arc_to_action": "machines.md#driving-a-real-machine",
        "Worksite action_to_move arc_to_trajectory Trajectory export_urdf": (
            "real-machines.md#guiding-the-machine"
        ),
        "Recorder": "real-machines.md#recording-digs-as-they-happen",
        "import_log": "real-machines.md#importing-a-folder",
        "compare_recording": "real-machines.md#how-wrong-is-the-simulator",
    },
    "The protocol": {
        "earthdog.connection.connect earthdog.connection.Connection earthdog.connection.Stream "
        "earthdog_api.tasks.find_task earthdog_api.episodes.Spec": "protocol.md#from-python",
        "earthdog.connection.server_status": "server.md#its-load",
    },
}
"""The names in each part of the page, and the page that explains them."""
HOMES = {"METHODS": "earthdog.digging.learning.methods"}
"""The modules of constants, which do not know their own."""
OPAQUE = {"Worksite", "earthdog.envs.sb3.BatchedVecEnv"}
"""Classes whose methods are not for their users to call."""


def explained(target: str) -> str:
    title = (DOCS / target.split("#")[0]).read_text("utf-8").splitlines()[0].removeprefix("# ")
    return f"See [{title}]({target})."


def anchor(heading: str) -> str:
    return "#" + heading.lower().replace(" ", "-").replace(".", "")


def commands_page() -> str:
    text = re.sub(r"\n {4}(?=\S)", " ", app.generate_docs())
    # Cyclopts lists these for subcommands, though ours accept none of them.
    text = re.sub(r", --(no|empty)-[-\w]+| \*\[default: False\]\*", "", text)
    text = re.sub(r"\*\*(Arguments|Parameters)\*\*:\n\n", "", text)
    index, sections = ["| command | does |", "|---|---|"], []
    for marks, name, body in re.findall(r"(?ms)^(#+) earthdog ([^\n]+)\n(.*?)(?=^#|\Z)", text):
        about = re.search(r"(?m)^[A-Z].*", body)[0]
        if marks == "##":
            index.append(f"| [`{name}`]({anchor(f'earthdog {name}')}) | {about} |")
        if marks == "##" or name in COMMANDS:
            body = body.replace(about, f"{about} {explained(COMMANDS[name])}", 1)
        if name.startswith("train "):
            body = without_hyperparameters(body)
        sections.append(f"{marks} earthdog {name}\n{body.rstrip()}\n")
    return "\n".join([COMMANDS_TEXT, *index, "", *sections, FOOTER])


def without_hyperparameters(body: str) -> str:
    """They have their own page, with each method's default, so here they are only named."""
    listed = re.findall(r"(?m)^\| `(--[-\w]+)`", (DOCS / "hyperparameters.md").read_text("utf-8"))
    bullet = re.compile(rf"(?m)^\* `({'|'.join(listed)})[ `].*\n")
    named = ", ".join(f"`{flag}`" for flag in bullet.findall(body))
    sentence = f"It also takes these [hyper-parameters](hyperparameters.md): {named}."
    return (
        f"{bullet.sub('', body).rstrip()}\n\n{textwrap.fill(sentence, 100, break_on_hyphens=False)}"
    )


def python_page() -> str:
    index, sections = ["| for | names |", "|---|---|"], []
    for title, groups in NAMES.items():
        pages = {name: page for names, page in groups.items() for name in names.split()}
        links = (f"[`{name.rpartition('.')[2]}`]({anchor(name)})" for name in pages)
        index.append(f"| {title.lower()} | {', '.join(links)} |")
        sections += [f"## {title}\n", *(entry(name, page) for name, page in pages.items())]
    return "\n".join([PYTHON_TEXT, *index, "", *sections, FOOTER])


def entry(name: str, page: str) -> str:
    path, _, last = name.rpartition(".")
    found = pkgutil.resolve_name(f"{path or 'earthdog'}:{last}")
    module = HOMES.get(name) or getattr(found, "__module__", path)
    tree = ast.parse(inspect.getsource(importlib.import_module(module)))
    # The last, since any before it are overloads.
    node, about = [each for each in documented(tree.body) if name_of(each[0]) == last][-1]
    if not about:
        raise SystemExit(f"{name} has no docstring")
    parts = [f"### `{name}`", about]
    if isinstance(node, ast.ClassDef):
        parts.append("```py\n" + "\n".join(outline(node, name in OPAQUE)) + "\n```")
    elif isinstance(node, ast.FunctionDef):
        parts.append(f"```py\n{signature(node)}\n```")
        if is_typeddict(result := returned(node, tree, module)):
            keys = ", ".join(f"`{key}`" for key in result.__annotations__)
            parts.append(textwrap.fill(f"Its result has the keys {keys}.", 100))
    return "\n\n".join([*parts, explained(page)]) + "\n"


def documented(body: list[ast.stmt]) -> Iterator[tuple[ast.stmt, str]]:
    """Each definition with its docstring, which for a variable is the string below it."""
    for node, after in zip(body, [*body[1:], ast.Pass()], strict=True):
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            yield node, ast.get_docstring(node) or ""
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            yield node, ast.get_docstring(ast.Module([after], [])) or ""


def name_of(node: Any) -> str:
    if isinstance(node, ast.ClassDef | ast.FunctionDef):
        return node.name
    return ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0])


def signature(node: ast.FunctionDef, width: int = 100) -> str:
    arguments, result = ast.unparse(node.args), ast.unparse(node.returns).strip("'")
    line = f"def {node.name}({arguments}) -> {result}"
    if len(line) <= width:
        return line
    # An argument is never split between lines.
    whole = re.sub(r",\0(?=\*|/|\w+:)", ", ", arguments.replace(" ", "\0"))
    lines = textwrap.wrap(whole, width - 4, break_long_words=False, break_on_hyphens=False)
    inside = textwrap.indent("\n".join(lines), "    ").replace("\0", " ")
    return f"def {node.name}(\n{inside}\n) -> {result}"


def outline(node: ast.ClassDef, opaque: bool) -> Iterator[str]:
    """A class's public members, each below its docstring as a comment."""
    bases = ", ".join(map(ast.unparse, node.bases))
    yield f"class {node.name}({bases})" if bases else f"class {node.name}"
    for member, about in documented(node.body):
        if name_of(member) != "__init__" and (opaque or name_of(member).startswith("_")):
            continue
        if not isinstance(member, ast.FunctionDef):
            code = f"{name_of(member)}: {short(member)}" if hasattr(member, "target") else None
        elif "property" in str(list(map(ast.unparse, member.decorator_list))):
            code = f"{member.name}: {ast.unparse(member.returns)}"
        else:
            code = signature(member, 96)
        comment = [f"# {line}".rstrip() for line in about.splitlines()]
        yield textwrap.indent("\n".join([*comment, code or ast.unparse(member)]), "    ")


def short(field: ast.AnnAssign) -> str:
    """Its type, and its default if that is a plain value."""
    kind = re.sub(r"^Annotated\[(\w+), .*", r"\1", ast.unparse(field.annotation))
    return f"{kind} = {ast.unparse(field.value)}" if isinstance(field.value, ast.Constant) else kind


def returned(node: ast.FunctionDef, tree: ast.Module, module: str) -> Any:
    """The type that a function returns, even if its module imports that only for type checkers."""
    name = ast.unparse(node.returns).strip("'")
    for each in ast.walk(tree):
        if isinstance(each, ast.ImportFrom) and name in [alias.name for alias in each.names]:
            module = each.module
    return getattr(importlib.import_module(module), name, None)


def pages() -> dict[Path, str]:
    return {DOCS / "commands.md": commands_page(), DOCS / "python.md": python_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
