"""The C header against the library and against its copy in ctypes, and both as they are installed."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import needs

from moebench import c_api
from moebench.native_files import native_file

needs.no_gpu()
HEADER = needs.ROOT / "kernels/c_api/moebench_c.h"
DECLARATIONS = re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.DOTALL)
C_COMPILER = (os.environ.get("CXX", "c++"), "-x", "c", "-std=c11", "-pedantic", "-Wall", "-Werror")
C_TYPES = {ctypes.c_int64: "int64_t", ctypes.c_float: "float", ctypes.c_char_p: "const char*"}


def run(*command: str | Path, environment: dict[str, str] | None = None, text: str | None = None) -> str:
    done = subprocess.run(command, input=text, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command} exited with {done.returncode}: {done.stderr}"
    return done.stdout


def header_structs() -> dict[str, list[tuple[str, str]]]:
    """The names and the types of their fields."""
    return {
        name: [(field, kind) for kind, field in re.findall(r"(\w[\w *]*) (\w+);", body)]
        for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", DECLARATIONS, re.DOTALL)
    }


def declared_as(kind: type) -> str:
    """A pattern."""
    if kind is ctypes.c_void_p:
        return r"(const )?(void|float|int32_t)\*"
    if issubclass(kind, ctypes._Pointer):
        return rf"const {kind._type_.__name__}\*"
    return re.escape(C_TYPES.get(kind, kind.__name__))


class Bindings(unittest.TestCase):
    def test_structs_have_the_headers_fields(self) -> None:
        declared = header_structs()
        self.assertEqual(list(c_api.STRUCTS), list(declared))
        for name, struct in c_api.STRUCTS.items():
            self.assertEqual([field[0] for field in struct._fields_], [field for field, _ in declared[name]], name)
            for own, (field, kind) in zip(struct._fields_, declared[name], strict=True):
                self.assertRegex(kind, f"^{declared_as(own[1])}$", f"{name}.{field}")

    def test_a_c_compiler_lays_them_out_alike(self) -> None:
        facts = [f"MBK_ABI_VERSION == {c_api.ABI_VERSION}"]
        for name, struct in c_api.STRUCTS.items():
            facts.append(f"sizeof({name}) == {ctypes.sizeof(struct)}")
            facts += [f"offsetof({name}, {own}) == {getattr(struct, own).offset}" for own, *_ in struct._fields_]
        source = "#include <stddef.h>\n" + "".join(f'_Static_assert({fact}, "{fact}");\n' for fact in facts)
        run(*C_COMPILER, "-fsyntax-only", "-include", HEADER, "-", text=source)

    def test_functions_take_the_headers_structs(self) -> None:
        declared = dict(re.findall(r"mbk_status mbk_(\w+)\(const (\w+)\*", DECLARATIONS))
        self.assertEqual({name: struct.__name__ for name, struct in c_api.FUNCTIONS.items()}, declared)

    def test_the_library_exports_the_headers_functions_and_nothing_else(self) -> None:
        exported = run("nm", "--dynamic", "--defined-only", "--format=posix", native_file(c_api.LIBRARY))
        declared = re.findall(r"(mbk_\w+)\(", DECLARATIONS)
        self.assertCountEqual([line.split()[0] for line in exported.splitlines()], declared)


class Installed(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.install = (os.environ["CMAKE"], "--install", os.environ["MOEBENCH_BUILD"], "--prefix", self.folder)

    def test_the_package_finds_its_own_library_without_torch(self) -> None:
        shutil.copytree(needs.ROOT / "python/moebench", self.folder / "moebench")
        program = "from moebench import c_api; print(c_api.size('cast_row_bytes', {sizes}))"
        sizes = {"format": "fp8-block", "experts": 1, "n": 1, "k": 256}
        command = (sys.executable, "-S", "-c", program.format(sizes=sizes))
        environment = {"PYTHONPATH": str(self.folder)}
        with self.assertRaisesRegex(AssertionError, "there is no .*libmoebench_c.* set MOEBENCH_BUILD"):
            run(*command, environment=environment)
        run(*self.install, "--component", "wheel")
        self.assertEqual(run(*command, environment=environment), "272\n")

    def test_the_manuals_c_program_builds_and_runs(self) -> None:
        run(*self.install, "--component", "c_api")
        (source,) = re.findall(r"```c\n(.*?)```", (needs.ROOT / "docs/library.md").read_text(), re.DOTALL)
        source += "int main(void) { return gather_rows((void*)16, 8, (int32_t*)32, (void*)64, 2, 128, NULL) != -1; }"
        library, program = next(self.folder.glob("**/libmoebench_c.so")), self.folder / "program"
        flags = (f"-I{self.folder}/include/moebench", f"-L{library.parent}", f"-Wl,-rpath,{library.parent}")
        run(*C_COMPILER, *flags, "-", "-lmoebench_c", "-o", program, text=source)
        done = subprocess.run(program, capture_output=True, text=True, check=True)
        self.assertIn("the kernels cannot run on this device", done.stderr)


if __name__ == "__main__":
    unittest.main()
