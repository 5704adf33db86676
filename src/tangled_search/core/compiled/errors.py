"""Why a user's class does not compile, in one sentence.

Numba reports a failure as text only. First come the calls that led to it, from the outermost in. Then comes the cause,
and last the places, from the innermost out.
"""

import dis
import inspect
import linecache
import re
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, FunctionType

from numba.core.errors import NumbaError
from numba.core.ir import Loc

from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.core.sources import LIBRARY_FOLDERS, PACKAGE_FOLDER

Place = tuple[str, int]  # A file and a line.

_PLACE = re.compile(r'File "(.+)", line (\d+)|(?: at|Raised from) (.+) \((\d+)\)')
_CALL = re.compile(r">>> (\w+)(\(.*\))")
_PREAMBLE = re.compile(
    r"$|Failed in \w+ mode|- Resolution failure|No implementation of|>>>|There are \d+ candidate|- Of which|"
    r"\w+ (of|in) function|With argument|Rejected as|None$"
)
_ALLOCATES = "it allocates memory, as a new array, a list, arithmetic on whole arrays and a copy of a slice all do"
# What Numba says, and what that means for the author. The first that matches counts.
_CAUSES = {
    r"NRT required": _ALLOCATES,
    r"Only accept returning of array": "it returns an array that it was not given",
    r"Untyped global name 'super'": "it uses super(), so move the shared code into a method of another name",
    r"to signature '\(.*\*, ": "a parameter is keyword-only, which Numba does not support",
    r"compiler re-entrant": "it is recursive",
    r"Type of variable .* cannot be determined": "Numba cannot tell a variable's type, which := often causes",
    r"Untyped global name '(\w+)'.*<class 'function'>": r"\1 is a plain Python function, so mark it with @ts.inline",
    r"Untyped global name '(\w+)'|in globals.*variable '(\w+)'|variable '(\w+)' in globals": (
        r"the global \1\2\3 is not a number, an array or a tuple of those"
    ),
    r"^['\"]?(?:Field )?'(\w+)'(?: was not found.*)?$": r"a node has no field \1",
    r"non-precise type pyobject": "one of its fields is not a number, an array or a tuple of those",
    r"Unknown attribute '(\w+)' of type (Module\(<module ')?(\w+)": r"\3 has no attribute '\1' in compiled code",
    r"Cannot unify (.+) and (.+) for '(\w+)": r"the variable \3 is given two types, \1 and \2",
    r"Can't unify return type from the following types: (.+)": r"it returns values of different types: \1",
    r"No definition for lowering .*\.(\w+) =": r"it sets the field \1, but only the elements of an array can change",
    r"""signature '(.*)' due to "TypeError: (.*)\"""": r"the arguments do not fit \1: \2",
}


@contextmanager
def compiling(*kinds: type) -> Iterator[None]:
    """Wrap calls of kernels that use the methods of `kinds`, so that a failure to compile becomes an InputError."""
    try:
        yield
    except TangledSearchError:
        raise
    except Exception as error:
        if kinds and (isinstance(error, NumbaError) or "compile" in (each.f_code.co_name for each in _frames(error))):
            raise InputError(explain(error, kinds)) from error
        raise


def explain(error: Exception, kinds: Sequence[type]) -> str:
    """The class, the method, the cause and the line. If no method is at fault, the last of `kinds` is named."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error) or type(error).__name__)
    text = re.sub(r"Literal\[(\w+)\]\(-?\w+\)", r"\1", text)
    lines = [re.sub(r"^(\w+Error: )+", "", line.strip()) for line in text.splitlines()]
    first = next((number for number, line in enumerate(lines) if not _PREAMBLE.match(line)), 0)
    functions = [function for kind in kinds for function in _functions(kind)]
    called: list[FunctionType] = []  # The user's functions that were being compiled, the innermost first.
    library_calls: list[str] = []  # The calls below those, the outermost first.
    for name, arguments in _CALL.findall("\n".join(lines[:first])):
        if named := [function for function in functions if function.__name__ == name]:
            called, library_calls = named + called, []
        else:
            library_calls.append(name + arguments)

    undefined = re.match(r"name '(\w+)' is not defined", lines[first])
    places = [place for function in called or functions for place in _uses(function, undefined[1])] if undefined else []
    places += [(found[0] or found[2], int(found[1] or found[3])) for found in _PLACE.findall("\n".join(lines[first:]))]
    if not isinstance(error, NumbaError):  # Its text has no place, but the compiler's variables do.
        held = (getattr(value, "loc", None) for frame in _frames(error) for value in frame.f_locals.values())
        places += [(loc.filename, loc.line) for loc in held if isinstance(loc, Loc)]
    places += [(inspect.getfile(function), function.__code__.co_firstlineno) for function in called]
    places = [place for place in places if _is_users(place[0])]

    holders = [function for place in places for function in functions if _holds(function, place)]
    owned = ((kind, each) for each in holders for kind in kinds if getattr(kind, each.__name__, None) is each)
    kind, method = next(owned, (kinds[-1], None))
    who = f"{kind.__name__}.{method.__name__}" if method else kind.__name__
    within = f", in {holders[0].__name__}" if holders and holders[0] is not method else ""
    return f"{who} does not compile{within}: {_cause(kind, lines[first], library_calls)}{_quote(places)}."


def _cause(kind: type, said: str, library_calls: list[str]) -> str:
    if (member := re.match(rf"Unknown attribute '(\w+)' of type {kind.__name__}\b", said)) and hasattr(kind, member[1]):
        return f"{member[1]} is neither a field of the NamedTuple nor a plain method"
    if library_calls and said.startswith("Only accept returning of array"):  # It returns one that it has made.
        return _ALLOCATES
    for pattern, meaning in _CAUSES.items():
        if match := re.search(pattern, said):
            return match.expand(meaning)
    if library_calls and said.startswith("No match"):
        mixed = re.match(r"i?(and|or|xor|.shift|invert|\w*etitem|\w*_bits?)_?\(.*float64", library_calls[0])
        hint = ", and note that a variable which is given both a uint64 and an int64 is a float64" if mixed else ""
        return f"{library_calls[0]} does not exist for these types{hint}"
    return _PLACE.split(said)[0].rstrip(". ")


def _frames(error: Exception) -> list[FrameType]:
    """Numba's own, the innermost first."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return [frame for frame in reversed(frames) if frame.f_globals.get("__name__", "").startswith("numba.")]


def _functions(kind: type) -> list[FunctionType]:
    """The user's methods of `kind`, and the functions that those can name."""
    methods = [each for _, each in inspect.getmembers(kind, inspect.isfunction) if _is_users(inspect.getfile(each))]
    helpers = (each for method in methods for each in method.__globals__.values() if inspect.isfunction(each))
    return [*methods, *(each for each in helpers if _is_users(inspect.getfile(each)))]


def _is_users(file: str) -> bool:
    return not str(Path(file).resolve()).startswith((str(PACKAGE_FOLDER.resolve()), *LIBRARY_FOLDERS))


def _holds(function: FunctionType, place: Place) -> bool:
    code = function.__code__
    lines = {code.co_firstlineno, *(line for *_, line in code.co_lines())}
    return Path(code.co_filename).resolve() == Path(place[0]).resolve() and place[1] in lines


def _uses(function: FunctionType, name: str) -> list[Place]:
    steps = (step for step in dis.get_instructions(function) if step.opname == "LOAD_GLOBAL" and step.argval == name)
    return [(inspect.getfile(function), step.positions.lineno or 0) for step in steps if step.positions]


def _quote(places: list[Place]) -> str:
    if not places:
        return ""
    file, line = places[0]
    text = linecache.getline(file, line).partition("  #")[0].strip()
    return f" ({file}, line {line}{f': {text}' if text else ''})"
