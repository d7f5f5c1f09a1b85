"""The `earthdog` command. Each module here parses, calls the library and prints."""

import atexit
import gc
import re
import sys
import warnings

import cyclopts

from earthdog_api.errors import UserError, unknown

# A command's module is imported only when it runs.
_COMMANDS = {
    "train": ("train:app", "Train an agent, logging every episode."),
    "eval": ("evaluate:evaluate", "Score a policy that is not told the domain."),
    "collect": ("evaluate:collect", "Log a policy's episodes without training."),
    "log": ("log:app", "List, show, follow, verify or export a log, or import real digs."),
    "replay": ("replay:replay", "Re-simulate episodes: audit them, try another domain, or film."),
    "view": ("view:view", "Write one page that plays a run in a browser."),
    "estimator": ("estimator:app", "Fit a soil estimator from logs, or use one."),
    "study": ("study:app", "Compare methods over seeds."),
    "report": ("report:report", "Write the tables and figures of runs or studies."),
    "volume": ("volume:volume", "Measure the cut and the fill between a survey and a design."),
    "plan": ("plan:plan", "Plan a job: its stands, digs, trucks and hours."),
    "urdf": ("urdf:urdf", "Write a machine's URDF."),
    "serve": ("server:serve", "Run a simulator server."),
    "status": ("server:status", "Show a server's load."),
    "certificate": ("server:certificate", "Make a shared server's TLS certificate."),
    "token": ("server:token", "Make a token for one user of a shared server."),
}

app = cyclopts.App(
    name="earthdog",
    help="Train robots that dig and herd.",
    default_parameter=cyclopts.Parameter(negative=()),
    result_action="sys_exit",
    suppress_keyboard_interrupt=False,
)
for _order, (_name, (_target, _help)) in enumerate(_COMMANDS.items()):
    app.command(f"{__name__}.{_target}", name=_name, help=_help, sort_key=_order)


def main() -> None:
    # Searching torch and numba for garbage, as they load and at exit, takes a second or more.
    gc.set_threshold(5000, 10, 100)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: f"earthdog: warning: {message}\n"
    words = [re.sub("^--soil(?==|$)", "--domain", word) for word in sys.argv[1:]]
    try:
        app(words, print_error=False, exit_on_error=False)
    except cyclopts.CycloptsError as error:
        _fail(_usage_error(error), 2)
    except UserError as error:
        _fail(error, 1)
    except BrokenPipeError:
        sys.stdout = None
        sys.exit(141)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 1)
    except KeyboardInterrupt as error:
        _fail(str(error) or "interrupted", 130)


def _usage_error(error: cyclopts.CycloptsError) -> Exception:
    import pydantic

    from earthdog.options.config import explain

    if isinstance(error, cyclopts.UnknownOptionError):
        # cyclopts' own guess takes any flag that shares a few letters.
        shown = (argument for argument in error.argument_collection if argument.show)
        flags = [name for argument in shown for name in argument.names if name.startswith("--")]
        return unknown("option", (error.token.keyword or error.token.value).split("=")[0], flags)
    cause = error.__cause__
    return explain(cause) if isinstance(cause, pydantic.ValidationError) else error


def _fail(cause: object, status: int) -> None:
    print("earthdog:", *str(cause).split(), file=sys.stderr)
    sys.exit(status)
