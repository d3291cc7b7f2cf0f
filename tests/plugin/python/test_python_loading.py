"""Python plug-ins as far as they need no PyTorch."""

import ctypes
import os
import unittest

from python_jobs import GATHER, PYTHON, PythonTest
from result_samples import ROOT

from moebench.plugin import abi


class Loading(PythonTest):
    def test_the_structs_and_constants_are_the_headers(self):
        structs = [each for each in vars(abi).values() if isinstance(each, type) and issubclass(each, ctypes.Structure)]
        self.assertEqual(len(structs), 8)
        facts = {f"sizeof({struct.__name__})": ctypes.sizeof(struct) for struct in structs}
        for struct in structs:
            for name, _ in struct._fields_:
                facts[f"offsetof({struct.__name__}, {name})"] = getattr(struct, name).offset
                facts[f"sizeof({struct.__name__}::{name})"] = getattr(struct, name).size
        for prefix, bits in (("NEEDS", abi.NEEDS), ("ROUNDS", abi.ROUNDINGS)):
            facts |= {f"MOEBENCH_{prefix}_{name.upper().replace('-', '_')}": bit for name, bit in bits.items()}
        facts |= {f"MOEBENCH_{name}": getattr(abi, name) for name in ("OK", "DECLINED", "FAILED")}
        facts |= {"MOEBENCH_PLUGIN_ABI": abi.VERSION, "kDLCUDA": abi.CUDA}
        source = "#include <moebench/plugin.h>\n" + "".join(f"static_assert({a} == {b});\n" for a, b in facts.items())
        includes = [f"-I{ROOT}/include", f"-I{os.environ['DLPACK_INCLUDE_DIR']}"]
        self.finish([os.environ["CXX"], "-std=c++17", "-fsyntax-only", *includes, self.write("abi.cpp", source)], 0)

    def test_files_that_cannot_be_loaded(self):
        for source, cause in (
            ("import no_such_package", "cannot load plug-in 'mine.py': ModuleNotFoundError: No module named 'no_such"),
            ("def (", "SyntaxError"),
            ("raise SystemExit(0)", "SystemExit: 0"),
            ("", "it has no variants"),
            ("variant('v', 'gahter')(print)", "did you mean 'gather'"),
            ("variant('v', 'gather', roundings='anything')(print)", "there is no rounding 'anything'; choose from"),
            ("variant('v', 'combine')(print)", "needs the function dispatch"),
        ):
            with self.subTest(source):
                self.assertIn(cause, self.start(GATHER, self.plugin(source), code=2).stderr)
        self.assertIn("cannot read plug-in 'absent.py'", self.start(GATHER, "absent.py", code=2).stderr)

    def test_a_missing_package_skips_the_variant(self):
        self.write("neighbour.py", "NAME = 'adapter'")
        source = "import neighbour\nvariant(neighbour.NAME, 'gather', requires='json, no_such_package')(print)"
        self.start(GATHER, self.plugin(source), ranks=2)
        self.expect("loop", "ok")
        self.expect("adapter", "skipped", "needs the Python package ")
        self.assertEqual(self.rows("adapter")[0]["details"]["plugin"], "mine.py")

    def test_a_hang(self):
        done = self.start(f"{GATHER} --timeout 0.5", self.plugin("import time\ntime.sleep(1000)"), code=4)
        self.assertIn("timed out in a plug-in", done.stderr)

    def test_without_the_program(self):
        done = self.finish([PYTHON, "-B", "-m", "moebench", "models"], 4, {"MOEBENCH_BUILD": str(self.folder)})
        self.assertIn("MOEBENCH_PYTHON=ON", done.stderr)


if __name__ == "__main__":
    unittest.main()
