"""The method of a stored record."""

import csv
import json
import unittest

from result_samples import ROOT, VERSION_1, CommandTest, document

METHOD = ("device", "transport", "launch", "cache")


class Method(CommandTest):
    def test_an_omitted_method_is_unknown(self):
        for omitted in ({}, dict.fromkeys(METHOD), dict.fromkeys(METHOD, "")):
            bare = {"id": "a/b", "status": "ok", "time_us": {"median": 5}, **omitted}
            file = self.write("in.json", document([bare]))
            self.assertIn("[method unknown]", self.moebench("export", file).stdout)
            self.moebench("export", file, "--json", "out.json", "--csv", "out.csv")
            for (row,) in (
                json.loads(self.read("out.json"))["results"],
                csv.DictReader(self.read("out.csv").split("\n")),
            ):
                self.assertEqual([row[key] for key in METHOD], ["unknown"] * 4)
            self.assertIn("method unknown", self.moebench("export", file, "--google-benchmark", "-").stdout)

    def test_files_of_the_first_release_keep_their_methods(self):
        for path in (VERSION_1, ROOT / "tests/compat/data/results.json"):
            stored, exported = (
                [[each[key] for key in ("id", "role", *METHOD)] for each in json.loads(text)["results"]]
                for text in (path.read_text(encoding="utf-8"), self.moebench("export", path, "--json", "-").stdout)
            )
            self.assertTrue(stored)
            self.assertEqual(exported, stored)
            self.assertNotIn("unknown", self.moebench("export", path).stdout)


if __name__ == "__main__":
    unittest.main()
