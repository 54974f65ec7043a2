"""Write procedures.txt from the MPI Forum's machine-readable standard.

Run `python3 describe.py > procedures.txt` with the pympistandard package installed.
"""

from typing import Any

import pympistandard

HEADER = """\
# The C procedures of MPI 5.0, written by describe.py from the MPI Forum's pympistandard 0.2.0 (MIT licence).
# Each line: name; return type; then for each parameter: name, meaning, direction, C type."""


def c_type(parameter: Any) -> str:
    if parameter.kind.name == "VARARGS":
        return "..."
    constant = "const " if parameter.constant else ""
    return f"{constant}{parameter.base_type}{'*' * parameter.pointer_level}{parameter.array}"


def describe(binding: Any) -> str:
    parameters = [f"{p.name} {p.kind.name} {p.direction.name.lower()} {c_type(p)}" for p in binding.parameters]
    return "; ".join([binding.name, binding.return_type, *parameters])


def main() -> None:
    pympistandard.use_api_version(1, force_bundled=True)
    print(HEADER)
    for _, procedure in sorted(pympistandard.PROCEDURES.items()):
        if procedure.express.iso_c is not None:
            print(describe(procedure.express.iso_c))
            if procedure.has_embiggenment():
                print(describe(procedure.express.embiggen.iso_c))


if __name__ == "__main__":
    main()
