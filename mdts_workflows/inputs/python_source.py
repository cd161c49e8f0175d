"""What a user's Python module means and needs, read from its text without running it."""

import ast
import hashlib
import re
import symtable
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import decode_source, resolve_name
from pathlib import Path

from mdts_workflows.errors import InputError

_NAMESPACE_READERS = {"globals", "locals", "vars", "eval", "exec", "sys.modules"}
_READING_METHODS = {"get", "items", "keys", "values"}


def read_module(path: Path) -> tuple[str, ast.Module]:
    try:
        source = decode_source(path.read_bytes())
        return source, ast.parse(source, str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}") from None


def main_guards(tree: ast.Module) -> list[ast.If]:
    tests = ("__name__ == '__main__'", "'__main__' == __name__")
    return [n for n in tree.body if isinstance(n, ast.If) and ast.unparse(n.test) in tests]


def without_main_guard(source: str, tree: ast.Module) -> str:
    """The source with its script part blanked, so that tracebacks keep their line numbers."""
    lines = source.split("\n")
    for guard in main_guards(tree):
        if not guard.orelse:
            for number in range(guard.lineno - 1, guard.end_lineno or guard.lineno):
                lines[number] = ""
    return "\n".join(lines).rstrip() + "\n"


def bound_names(source: str) -> set[str]:
    """The names that a module defines or imports."""
    symbols = symtable.symtable(source, "<module>", "exec").get_symbols()
    return {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}


def globals_used(source: str, name: str) -> set[str]:
    """The module's names that `name` reads, itself or through the functions that it calls."""
    used = {name}
    top = symtable.symtable(source, "<module>", "exec").get_children()
    scopes = [scope for scope in top if scope.get_name() == name]
    while scopes:
        scope = scopes.pop()
        new = {s.get_name() for s in scope.get_symbols() if s.is_global()} - used
        used |= new
        scopes += [*scope.get_children(), *(other for other in top if other.get_name() in new)]
    return used


def needed_for(tree: ast.Module, name: str) -> ast.Module:
    """The module less the functions and constants that `name` cannot reach, such as `main`."""
    names_in = {
        node: {n for part in ast.walk(node) for n in _names_read(part)} for node in tree.body
    }
    kept = [node for node in tree.body if _inert_name(node) in (None, name)]
    while True:
        read = {name for node in kept for name in names_in[node]}
        if read & _NAMESPACE_READERS:
            return tree
        wider = [node for node in tree.body if node in kept or _inert_name(node) in read]
        if len(wider) == len(kept):
            return ast.Module(kept, [])
        kept = wider


def _names_read(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=name):
            return [name]
        case ast.Attribute(attr="modules"):
            return [ast.unparse(node)]
        # pandas and NumExpr look up the names in a formula.
        case ast.Call(ast.Attribute(attr="query" | "eval" | "evaluate"), [formula, *_]):
            return re.findall(r"\w+", ast.unparse(formula))
    return []


def constants_of(source: str, name: str) -> dict[str, object]:
    """The literal values that `name` reads, where the code that it runs leaves them alone."""
    tree, used = needed_for(ast.parse(source), name), globals_used(source, name)
    changed = [root for node in ast.walk(tree) if (root := _name_changed(node))]
    constants = {}
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name(target)], value) | ast.AnnAssign(
                ast.Name(target), value=ast.expr() as value
            ) if target in used and changed.count(target) == 1:
                with suppress(ValueError, TypeError):
                    constants[target] = ast.literal_eval(value)
    # An empty container is there to be filled.
    return {key: value for key, value in constants.items() if value not in ([], {})}


def _name_changed(node: ast.AST) -> str | None:
    """The name whose value this may change: by assignment to it or a part, or by a method."""
    is_method = isinstance(node, ast.Attribute) and node.attr not in _READING_METHODS
    if not is_method and not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
        return None
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _inert_name(node: ast.stmt) -> str | None:
    """The name that a statement binds, if that is all it does."""
    match node:
        case ast.FunctionDef(name=name, decorator_list=[]):
            return name
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant()):
            return name
    return None


def imported_modules(tree: ast.Module, package: str) -> Iterator[str]:
    """Every dotted name that may be a module which `tree` imports, anywhere in it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package and package.split(".")):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def digest_of(trees: Mapping[str, ast.Module]) -> str:
    """Blind to comments, docstrings, layout and line ends, and to the version of Python."""
    outline = [(name, _outline(trees[name])) for name in sorted(trees)]
    return hashlib.sha256(ascii(outline).encode()).hexdigest()


def _outline(node: object) -> object:
    if isinstance(node, list):
        return [_outline(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    # Later versions of Python add fields, which are empty for code that earlier ones accept.
    fields = [(key, v) for key, v in ast.iter_fields(node) if v is not None and v != []]
    return type(node).__name__, [(key, _outline(v)) for key, v in sorted(fields) if key != "kind"]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
