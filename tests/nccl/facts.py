"""Prints a C++ program that prints every fact of one nccl.h, so that two headers can be compared by its output.

Usage: facts.py CLANG_FLAGS..., which find <nccl.h>
"""

import json
import re
import subprocess
import sys


def clang(*flags):
    command = ["clang", "-x", "c", *sys.argv[1:], *flags, "-"]
    return subprocess.run(command, input="#include <nccl.h>", text=True, check=True, stdout=subprocess.PIPE).stdout


def walk(node):
    yield node
    for inner in node.get("inner", ()):
        yield from walk(inner)


def fields(record):
    """Paths of a struct's fields. A member of an unnamed type follows that type's declaration."""
    nested = []
    for node in record.get("inner", ()):
        if node["kind"] == "RecordDecl":
            nested = list(fields(node))
        elif node["kind"] == "FieldDecl":
            yield from [f"{node['name']}.{path}" for path in nested] or [node["name"]]
            nested = []


def show(expression):
    print(f'    std::cout << R"({expression})" << " = " << ({expression}) << "\\n";')


def show_declarations(tree):
    """Returns the fields of each struct."""
    records = {node["id"]: node for node in walk(tree) if node.get("completeDefinition")}
    structs = {}
    for node in walk(tree):
        name = node.get("name", "")
        if not re.match("p?nccl|NCCL", name):
            continue
        if node["kind"] == "EnumConstantDecl":
            show(f"(long){name}")
        elif node["kind"] in ("FunctionDecl", "TypedefDecl"):
            show(f"typeid({name}).name()")
        if node["kind"] == "TypedefDecl":
            show(f"sizeof({name})")
            show(f"alignof({name})")
            owned = node["inner"][0].get("ownedTagDecl", {}).get("id")
            structs[name] = list(fields(records[owned])) if owned in records else []
            for path in structs[name]:
                show(f"offsetof({name}, {path})")
                show(f"typeid({name}{{}}.{path}).name()")
    return structs


def show_macros(structs):
    for name, is_function, body in re.findall(r"^#define (NCCL_\w+)(\(.*?\))? (.*)", clang("-dM", "-E"), re.MULTILINE):
        if name.endswith("_INITIALIZER"):
            struct = re.search(r"sizeof\((\w+)\)", body)[1]
            for path in structs[struct]:
                show(f"(long){struct}({name}).{path}")
        elif is_function:
            for arguments in ("2, 8, 4", "2, 9, 6", "3, 0, 1"):
                show(f"{name}({arguments})")
        elif body:
            show(name if body.startswith('"') else f"(double)({name})")


print("#include <cstddef>\n#include <iostream>\n#include <typeinfo>\n#include <nccl.h>\nint main()\n{")
print("    std::cout.precision(17);")
show_macros(show_declarations(json.loads(clang("-fsyntax-only", "-Xclang", "-ast-dump=json"))))
print("}")
