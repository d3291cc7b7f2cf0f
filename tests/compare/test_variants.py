"""`compare FILE --variants A,B`."""

import json
import unittest

from result_samples import CommandTest, document, record

OTHER = {"tokens": 256}
FAIR = [record("a", params=OTHER), record("b", params=OTHER)]


class Variants(CommandTest):
    def compare(self, content, *flags, names="a,b", code=0):
        file = self.write("run.json", document(content) if isinstance(content, list) else content)
        return self.moebench("compare", file, "--variants", names, *flags, code=code)

    def judged(self, content, *flags, **options):
        return json.loads(self.compare(content, "--json", "-", *flags, **options).stdout)

    def worst(self, content, *flags, **options):
        finding = self.judged(content, *flags, **options)["findings"][0]
        return finding["result"], finding["note"]

    def test_b_is_judged_against_a_in_each_case(self):
        records = [record("a"), record("b", 120), record("c", status="wrong", reason="row 1"), *FAIR]
        judged = self.judged(records, code=1)
        self.assertEqual(
            [(each["id"], each["result"], each["base_us"], each["new_us"]) for each in judged["findings"]],
            [(records[1]["id"], "slower", 100, 120), (FAIR[1]["id"], "same", 100, 100)],
        )
        self.assertEqual((judged["base_variant"], judged["new_variant"]), ("a", "b"))
        self.assertEqual(self.judged(records, names="b,a")["verdict"], "PASS: 1 faster, 1 same")

    def test_the_findings_are_those_of_two_files(self):
        noisy = {"samples_us": [90, 96, 100, 104, 110]}
        for us, flags, result, code in (
            (105, (), "same", 0),
            (107.9, (), "noisy", 0),
            (108.1, (), "inconclusive", 1),
            (200, (), "slower", 1),
            (200, ("--threshold", "100"), "same", 0),
            (100, ("--min-sol", "70"), "below-sol", 1),
        ):
            one = self.judged([record("a", **noisy), record("b", us)], *flags, code=code)
            base = self.write("base.json", document([record("b", **noisy)]))
            new = self.write("new.json", document([record("b", us)]))
            two = json.loads(self.moebench("compare", base, new, "--json", "-", *flags, code=code).stdout)
            self.assertEqual(one["findings"][0]["result"], result)
            self.assertEqual((one["findings"], one["verdict"]), (two["findings"], two["verdict"]))
            self.assertEqual(set(one) ^ set(two), {"base_variant", "new_variant"})

    def test_rules_and_filters_name_the_ids_of_b(self):
        records = [record("a"), record("b", 120), *FAIR]
        rules = self.write("rules.json", {"rules": [{"id": "*/b", "threshold_percent": 25}]})
        self.compare(records, "--thresholds", rules)
        self.compare(records, "--filter", "tokens=256*/b")

    def test_variants_that_slow_down_together_have_not_drifted(self):
        for night in range(12):
            us = 100 * 1.03**night
            self.write(f"nights/{night}.json", document([record("a", us), record("b", us)]))
        told = self.moebench("compare", "nights", "--variants", "a,b", "--threshold", "10").stdout
        self.assertIn("PASS: 1 same", told)

    def test_bad_names(self):
        for names, cause in (("a,zebra", "'zebra'"), ("a", "two names"), ("a,b,a", "two names"), ("a,A", "twice")):
            self.assertIn(cause, self.compare(FAIR, names=names, code=2).stderr)
        self.assertIn("a, b", self.compare(FAIR, names="zebra,b", code=2).stderr)
        self.assertIn("no record", self.compare([], code=2).stderr)
        self.assertIn("one file", self.compare(FAIR, "run.json", code=2).stderr)
        self.assertIn("two records", self.compare([*FAIR, FAIR[0] | {"id": "again"}], code=2).stderr)

    def test_a_case_that_only_one_ran(self):
        self.assertEqual(self.worst([record("a"), *FAIR], code=1), ("missing", "'b' did not run"))
        self.assertIn("Note: 'b' did not run in 1 case", self.compare([record("a"), *FAIR], "--allow-missing").stdout)
        self.assertRegex(
            self.compare([record("b"), *FAIR]).stdout, "Note: 'a' did not run in 1 case.*\nPASS: 1 same, 1 not-gated"
        )
        skipped = {"status": "skipped", "reason": "too wide"}
        self.assertEqual(self.worst([record("a"), record("b", **skipped)], code=1), ("skipped", "too wide"))
        self.assertIn("'a' was skipped in 1 case", self.compare([record("a", **skipped), record("b"), *FAIR]).stdout)

    def test_a_fault_of_either_fails(self):
        for status in ("wrong", "failed"):
            fault = {"status": status, "reason": "row 7"}
            self.assertEqual(self.worst([record("a"), record("b", **fault)], code=1), (status, "row 7"))
            records = [record("a", **fault), record("b"), *FAIR]
            self.assertEqual(self.worst(records, code=1), (status, "the base, 'a': row 7"))
        self.assertIn("Incomplete", self.compare(document(FAIR, complete=False), code=1).stdout)

    def test_a_time_that_is_check_only_is_never_compared(self):
        records = [record("a", 9000, speed_baseline=False), record("b")]
        self.assertIn("nothing was judged", self.compare(records, code=5).stdout)
        self.assertRegex(
            self.compare([*records, *FAIR]).stdout, r"'a' is \(check only\) in 1 case.*\nPASS: 1 same, 1 not-gated"
        )
        self.assertEqual(self.worst(records, names="b,a", code=1)[0], "inconclusive")

    def test_methods_that_differ(self):
        for key, value in (("launch", "eager"), ("cache", "warm"), ("device", "cpu"), ("cache", None)):
            records = [record("a", **{key: value}), record("b")]
            self.assertIn(f"Not comparable: {key}: {value or 'unknown'} -> ", self.compare(records, code=5).stdout)
            self.assertIn("Not comparable", self.compare(records, "--force").stdout)
        self.assertIn("unknown method", self.compare([record(name, launch=None) for name in "ab"]).stdout)
        self.assertIn("'a' is a ceiling", self.compare([record("a", ceiling=True), record("b")]).stdout)

    def test_nothing_judged_is_no_pass(self):
        for flags in ((), ("--force", "--allow-missing")):
            self.assertIn("no case in common", self.compare([record("a"), FAIR[1]], *flags, code=5).stdout)

    def test_the_report_names_the_variants(self):
        self.compare(FAIR, "--json", "gate.json")
        page = self.moebench("report", "run.json", "gate.json", "-o", "-").stdout
        self.assertIn("which judged b against a in run.json", page)
        self.assertIn("banner good", page)


if __name__ == "__main__":
    unittest.main()
