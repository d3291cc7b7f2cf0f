"""A plug-in that cannot be loaded gives exit 2 and its cause, and only the command line loads one."""

import os
import unittest

from plugin_jobs import PluginTest


class Loading(PluginTest):
    def refused(self, cause, *words, **options):
        self.assertIn(cause, self.gather(*words, code=2, **options).stderr)
        self.assertFalse((self.folder / "out.json").exists())

    def library(self, name, source):
        self.finish([os.environ["CXX"], "-shared", "-fPIC", "-o", name, self.write("source.cpp", source)], 0)
        return name

    def test_files_that_are_no_plug_in(self):
        self.refused("cannot read plug-in 'absent.so': No such file", plugin="absent.so")
        self.refused("plug-in '.' is a folder", plugin=".")
        self.refused("cannot load plug-in 'text.so'", plugin=self.write("text.so", "no library\n" * 20))
        self.refused("cannot load plug-in 'empty.so'", plugin=self.write("empty.so", ""))

    def test_the_binary_runs_no_python(self):
        self.refused("start the job with 'python -m moebench'", plugin=self.write("mine.py", "pass"))

    def test_a_library_that_was_cut_off(self):
        (self.folder / "cut.so").write_bytes((self.folder / "planted.so").read_bytes()[:5000])
        self.refused("plug-in 'cut.so' is cut off", plugin="cut.so")

    def test_a_name_is_a_path_and_not_searched_for(self):
        self.refused("cannot read plug-in 'libm.so.6'", plugin="libm.so.6")

    def test_missing_symbols(self):
        mangled = self.library("mangled.so", "void* moebench_plugin() { return nullptr; }")
        self.refused("plug-in 'mangled.so' does not export the function moebench_plugin", plugin=mangled)
        unlinked = 'extern "C" void* my_kernel(); extern "C" void* moebench_plugin() { return my_kernel(); }'
        self.refused("undefined symbol: my_kernel", plugin=self.library("unlinked.so", unlinked))

    def test_bad_declarations(self):
        for fault, cause in (
            ("other-abi", "plug-in 'planted.so': it has ABI version 2, and this moebench has 1"),
            ("null", "returned NULL"),
            ("entry-throws", "moebench_plugin threw: it broke"),
            ("no-variants", "it has no variants"),
            ("no-enqueue", "its variant planted has no enqueue"),
        ):
            with self.subTest(fault):
                self.refused(cause, PLANTED=fault)
        self.refused("did you mean 'all_gather'", OPS="allreduce,all_gahter")
        self.refused("names no ops", OPS=" ")
        self.refused("needs the function dispatch for combine", OPS="combine")

    def test_names(self):
        for name in ("", "a/b", "a,b", "-x", "<b>\x1b", "n" * 49):
            with self.subTest(name):
                done = self.gather(code=2, NAME=name)
                self.assertIn("is no name for a variant", done.stderr)
                self.assertNotIn("\x1b", done.stderr)
        self.refused("has a variant named mpi already, of moebench's own", NAME="MPI")
        self.refused("has a variant named planted already, from a plug-in", "--plugin", "./planted.so")

    def test_no_file_names_a_plug_in(self):
        for run in ("all-gather --plugin planted.so", ["all-gather", "--plugin=planted.so"]):
            done = self.start("suite", self.write("suite.json", [run]), code=2, PLANTED="entry-hangs")
            self.assertIn("--plugin holds for the whole suite, and belongs on the command line", done.stderr)
        suite = self.write("suite.json", {"runs": ["all-gather"], "plugin": "planted.so"})
        self.assertIn("plugin", self.start("suite", suite, code=2, PLANTED="entry-hangs").stderr)
        layer = self.write(
            "layer.json", {"hidden": 8, "intermediate": 8, "experts": 2, "top_k": 1, "plugin": "planted.so"}
        )
        self.assertIn("plugin", self.start("all-gather", "--model", layer, code=2, PLANTED="entry-hangs").stderr)

    def test_an_output_does_not_replace_the_plug_in(self):
        self.refused("planted.so", "--csv", "planted.so")
        self.gather()

    def test_all_ranks_need_the_same_library_under_any_name(self):
        library = (self.folder / "planted.so").read_bytes()
        (self.folder / "copy.so").write_bytes(library)
        (self.folder / "other.so").write_bytes(library + b"\0")

        def beside(*words, code):
            rank = ["-n", "1", *self.command("all-gather --elements 6 --iters 1")]
            return self.launch([*rank, "--plugin", "planted.so", ":", *rank, *words], code).stderr

        beside("--plugin", "copy.so", code=0)
        self.assertIn("the ranks have different plug-ins", beside("--plugin", "other.so", code=2))
        self.assertIn("rank 1: cannot read plug-in", beside("--plugin", "absent.so", code=2))
        self.assertIn("different values of --plugin", beside(code=2))


if __name__ == "__main__":
    unittest.main()
