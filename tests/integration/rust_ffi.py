"""Turns the crate's declarations into C assertions, with the figures that rustc gives them."""

import re
import subprocess

C_NAMES = {
    "c_char": "char",
    "c_void": "void",
    "f32": "float",
    "DLManagedTensorVersioned": "struct DLManagedTensorVersioned",
} | {
    f"{rust}{bits}": f"{c}{bits}_t"
    for rust, c in [("u", "uint"), ("i", "int")]
    for bits in (8, 16, 32, 64)
}


def c_function(parameters, result):
    types = [c_type(each.split(": ")[-1]) for each in re.findall(r"[^,\s][^,]*", parameters)]
    return f"__typeof__({c_type(result or 'c_void')}({', '.join(types) or 'void'}))"


def c_type(rust):
    if found := re.fullmatch(r"\*(const|mut) (.*)", rust):
        return f"{c_type(found[2])} {'const' if found[1] == 'const' else ''}*"
    if found := re.fullmatch(r"\[(.*); (\d+)\]", rust):
        return f"{c_type(found[1])}[{found[2]}]"
    if found := re.fullmatch(r'Option<unsafe extern "C" fn\((.*)\)(?: -> (.*))?>', rust):
        return c_function(found[1], found[2]) + "*"
    return C_NAMES.get(rust, rust)


def functions(ffi):
    return re.findall(r"pub fn (\w+)\((.*?)\)(?:\s*-> (\w+))?;", ffi, re.DOTALL)


def structs(ffi):
    found = re.findall(r"pub struct (hoistrt_\w+) \{(.*?)\}", ffi, re.DOTALL)
    return [(name, re.findall(r"pub (\w+):\s+(.*),", body)) for name, body in found]


def figures(ffi):
    """Pairs of expressions, in C and in Rust, that must be equal."""
    for name in re.findall(r"pub const (\w+)", ffi):
        yield name, name
    for name, fields in structs(ffi):
        yield f"sizeof({name})", f"size_of::<{name}>()"
        yield f"_Alignof({name})", f"align_of::<{name}>()"
        for field, _ in fields:
            offset = f"&it.{field} as *const _ as usize - &it as *const _ as usize"
            yield (
                f"offsetof({name}, {field})",
                f"{{ let it: {name} = unsafe {{ zeroed() }}; {offset} }}",
            )


def types(ffi):
    """Pairs of an expression and its type, both in C."""
    for name, rust in re.findall(r"pub type (\w+) = (.*);", ffi):
        yield name, c_type(rust)
    for name, fields in structs(ffi):
        for field, rust in fields:
            yield f"(({name}*)0)->{field}", c_type(rust)
    for name, parameters, result in functions(ffi):
        yield name, c_function(parameters, result)


def disagreements(ffi, include, folder):
    """What the source `ffi` declares otherwise than hoist/hoist.h in the folder `include`."""
    in_c, in_rust = zip(*figures(ffi), strict=True)
    prints = "".join(f'println!("{{}}", {figure});\n' for figure in in_rust)
    (folder / "ffi.rs").write_text(f"{ffi}\nuse std::mem::*;\nfn main() {{\n{prints}}}")
    subprocess.run(["rustc", "--edition=2021", "-Awarnings", "ffi.rs"], cwd=folder, check=True)
    values = subprocess.check_output(folder / "ffi", text=True).split()

    claims = [(name, f"{name} == {value}u") for name, value in zip(in_c, values, strict=True)]
    claims += [
        (name, f"__builtin_types_compatible_p(__typeof__({name}), {type_})")
        for name, type_ in types(ffi)
    ]
    lines = [
        "#include <hoist/hoist.h>",
        "#include <stddef.h>",
        "#include <stdio.h>",
        "int main(void) {",
    ]
    lines += [f'if (!({claim})) puts("{name}");' for name, claim in claims]
    (folder / "claims.c").write_text("\n".join([*lines, "}"]))
    subprocess.run(["cc", f"-I{include}", "claims.c", "-o", "claims"], cwd=folder, check=True)
    return subprocess.check_output(folder / "claims", text=True).splitlines()
