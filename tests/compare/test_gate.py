"""What `compare` lets pass and what it stops."""

import json
import random
import unittest
from xml.etree import ElementTree

from result_samples import HOSTILE, CommandTest, document, record


class GateTest(CommandTest):
    def side(self, name, content):
        """A list of records, a whole document, or a tuple with one record's time in repeated runs."""
        if isinstance(content, tuple):
            for run, us in enumerate(content):
                self.write(f"{name}{len(content)}/{run}.json", document([record(us=us)]))
            return f"{name}{len(content)}"
        return self.write(f"{name}.json", document(content) if isinstance(content, list) else content)

    def compare(self, base, new, *flags, code=0):
        sides = [self.side("new", new)] if base is None else [self.side("base", base), self.side("new", new)]
        return self.moebench("compare", *sides, *flags, code=code)

    def judged(self, base, new, *flags, code=0):
        return json.loads(self.compare(base, new, "--json", "-", *flags, code=code).stdout)

    def results(self, base, new, *flags, code=0):
        return [finding["result"] for finding in self.judged(base, new, *flags, code=code)["findings"]]


class Times(GateTest):
    def test_threshold(self):
        self.assertEqual(self.results((100,), (105,)), ["same"])
        self.assertEqual(self.results((100,), (105.1,), code=1), ["slower"])
        self.assertEqual(self.results((100,), (110,), "--threshold", "12%"), ["same"])
        self.assertEqual(self.results((100,), (1,)), ["faster"])

    def test_floor(self):
        self.assertEqual(self.results((1,), (1.15,)), ["same"])
        self.assertEqual(self.results((1,), (1.15,), "--floor", "0", code=1), ["slower"])

    def test_the_noise_of_the_base_excuses_up_to_its_cap(self):
        base = [record(samples_us=[90, 96, 100, 104, 110])]
        self.assertEqual(self.results(base, [record(us=107.9)]), ["noisy"])
        self.assertEqual(self.results(base, [record(us=108.1)], code=1), ["inconclusive"])
        self.assertEqual(self.results(base, [record(us=110)], "--noise-cap", "6"), ["noisy"])
        self.assertEqual(self.results(base, [record(us=200)], code=1), ["slower"])
        self.assertEqual(self.results((97, 100, 103), (107,)), ["noisy"])
        self.assertEqual(self.results((97, 100, 103), (110,), code=1), ["inconclusive"])
        self.assertEqual(self.results((99, 100, 101), (107,), code=1), ["slower"])

    def test_noise_in_the_new_runs_excuses_nothing(self):
        self.assertEqual(self.results((100, 100, 100), (100, 1000, 1000), code=1), ["slower"])
        self.assertEqual(self.results((100,), (95, 106, 120), code=1), ["slower"])
        scattered = [record(us=106, samples_us=[70, 85, 106, 115, 130])]
        self.assertEqual(self.results([record()], scattered, code=1), ["slower"])

    def test_times_that_scatter_too_much_are_inconclusive_unless_clearly_faster(self):
        scattered = [record(samples_us=[70, 85, 100, 115, 130])]
        for base, new in ((scattered, [record()]), ([record()], scattered), ((100,), (100, 1000, 100))):
            self.assertEqual(self.results(base, new, code=1), ["inconclusive"])
        self.assertEqual(self.results((100,), (100, 1000, 100, 100, 100)), ["same"])
        self.assertEqual(self.results(scattered, [record(us=20)]), ["faster"])

    def test_one_eager_run_is_taken_to_vary_with_the_host(self):
        base = [record(launch="eager")]
        for us, result, code in ((100, "same", 0), (107, "noisy", 0), (115, "inconclusive", 1), (120, "slower", 1)):
            self.assertEqual(self.results(base, [record(us=us, launch="eager")], code=code), [result])

    def test_a_change_in_launch_time_never_makes_a_pass(self):
        def run(us, launch_us, launches=2):
            return [record(us=us, launch_us=launch_us, launches_per_call=launches)]

        self.assertEqual(self.results(run(3.54, 0.94, 1), run(4.43, 1.29, 1), code=1), ["inconclusive"])
        self.assertEqual(self.results(run(3.01, 1.11), run(3.01, 0.94), code=1), ["inconclusive"])
        self.assertEqual(self.results(run(3.01, 1.11), run(2.32, 0.94)), ["same"])
        self.assertEqual(self.results(run(100, 0.94), run(100.7, 1.29)), ["same"])
        self.assertEqual(self.results(run(2.32, 0.94), run(3.5, 1.11), code=1), ["slower"])
        self.assertEqual(self.results(run(2.32, 0.94), run(3.5, 1.11, launches=9), code=1), ["slower"])
        self.assertEqual(self.results(run(2.32, 0.94), run(2.6, 1.0), code=1), ["slower"])
        self.assertEqual(self.results(run(2.32, 1.11), run(3.01, 0.94), code=1), ["slower"])
        self.assertEqual(self.results([record(us=2.32)], run(3.01, 1.11), code=1), ["slower"])

    def test_launches_side_by_side_share_one_gap(self):
        def run(us, launch_us, **series):
            return [record(us=us, launch_us=launch_us, launches_per_call=20, **series)]

        # The times of one build on an H100. Sixteen of its launches are two rounds of GEMMs on eight streams.
        slow_launches, fast_launches = run(40.0, 1.11, launches_in_series=6), run(38.9, 0.94, launches_in_series=6)
        self.assertEqual(self.results(slow_launches, fast_launches), ["same"])
        self.assertEqual(self.results(fast_launches, slow_launches), ["same"])
        self.assertEqual(self.results(run(40.0, 1.11), fast_launches), ["same"])
        self.assertEqual(self.results(run(40.0, 1.11), run(38.9, 0.94), code=1), ["inconclusive"])
        self.assertEqual(self.results(slow_launches, run(41.5, 0.94, launches_in_series=6), code=1), ["inconclusive"])
        self.assertEqual(self.results(slow_launches, run(38.9 * 1.1, 0.94, launches_in_series=6), code=1), ["slower"])
        self.assertEqual(self.results(fast_launches, run(40.0 * 1.1, 1.11, launches_in_series=6), code=1), ["slower"])

    def test_a_tail_that_grew(self):
        def run(p90):
            return [record() | {"time_us": {"median": 100, "p90": p90}}]

        self.assertEqual(self.results(run(100), run(125)), ["same"])
        (finding,) = self.judged(run(100), run(126), code=1)["findings"]
        self.assertEqual((finding["result"], finding["tail_change_percent"]), ("slower-tail", 26))
        self.assertEqual(self.results(run(100), run(140), "--tail", "40"), ["same"])
        self.assertEqual(self.results(run(200), run(210)), ["same"])

    def test_one_disturbed_run_hides_nothing(self):
        self.assertEqual(self.results((99, 100, 100, 101, 300), (110,), code=1), ["slower"])

    def test_runs_that_are_all_slower_fail_however_they_scatter(self):
        self.assertEqual(self.results((99, 100, 101), (150, 200, 400), code=1), ["slower"])

    def test_a_time_that_means_nothing_is_not_gated(self):
        base, new = ([record(), record("nccl", us, speed_baseline=False)] for us in (100, 900))
        self.assertEqual(self.results(base, new), ["same", "not-gated"])
        self.assertEqual(self.results([record(), record("nccl")], new, code=1), ["inconclusive", "same"])

    def test_seeded_runs_raise_no_false_alarm_and_ten_percent_is_caught(self):
        chance = random.Random(1)

        def run(factor):
            samples = [sorted(chance.gauss(100 * factor, 1.5) for _ in range(21)) for _ in range(200)]
            return [record(str(i), each[10], samples_us=each) for i, each in enumerate(samples)]

        self.assertEqual(set(self.results(run(1), run(1))), {"same"})
        self.assertEqual(set(self.results(run(1), run(1.1), code=1)), {"slower"})


class History(GateTest):
    NIGHTS = tuple(100 * 1.015**night for night in range(31))

    def test_a_drift_is_caught_and_does_not_widen_its_allowance(self):
        self.assertEqual(self.results(self.NIGHTS[:4], self.NIGHTS[4:5]), ["same"])
        (finding,) = self.judged(self.NIGHTS[:5], self.NIGHTS[5:6], code=1)["findings"]
        self.assertEqual(finding["result"], "drifted")
        self.assertAlmostEqual(finding["drift_percent"], 100 * (1.015**4 - 1), places=4)
        for night in (6, 12, 30):
            (finding,) = self.judged(self.NIGHTS[:night], self.NIGHTS[night : night + 1], code=1)["findings"]
            self.assertEqual(finding["allowed_percent"], 5)

    def test_runs_are_ordered_by_date_before_name(self):
        for name, day, us in zip("abcdefg", (1, 4, 5, 2, 6, 7, 3), (100, 110, 110, 100, 110, 110, 100), strict=True):
            self.write(f"nights/{name}.json", document([record(us=us)], date=f"2025-01-0{day}T00:00:00Z"))
        done = self.moebench("compare", "nights", self.side("new", (110,)), code=1)
        self.assertIn("FAIL: 1 drifted", done.stdout)

    def test_a_speed_up_is_kept(self):
        self.assertEqual(self.results((200, 200, 200, 200, 100, 100), (100,)), ["faster"])
        self.assertEqual(self.results((200, 200, 200, 200, 100, 100), (150,), code=1), ["drifted"])

    def test_one_lucky_run_is_no_standard(self):
        self.assertEqual(self.results((100, 100, 80, 100, 100, 100, 100), (100,)), ["same"])

    def test_a_long_steady_history_raises_no_alarm(self):
        chance = random.Random(2)
        for night in range(40):
            self.write(f"nights/{night}.json", document([record(str(i), chance.gauss(100, 1)) for i in range(50)]))
        for us, code, verdict in ((100, 0, "PASS: 50 same"), (110, 1, "FAIL: 50 slower")):
            new = self.side("new", [record(str(i), chance.gauss(us, 1)) for i in range(50)])
            self.assertIn(verdict, self.moebench("compare", "nights", new, code=code).stdout)

    def test_a_lucky_stretch_of_a_noisy_history_is_no_drift(self):
        chance = random.Random(3)
        for night in range(30):
            self.write(f"nights/{night}.json", document([record(str(i), chance.gauss(100, 2)) for i in range(50)]))
        new = self.side("new", [record(str(i), 102) for i in range(50)])
        self.assertIn("PASS: 50 same", self.moebench("compare", "nights", new).stdout)

    def test_a_new_run_inside_the_base_does_not_vouch_for_itself(self):
        self.write("nights/1.json", document([record()], date="1"))
        for name in ("nights/2.json", "copy.json"):
            self.write(name, document([record(us=110)], date="2"))
            done = self.moebench("compare", "nights", name, code=1)
            self.assertIn("'nights/2.json' is a new run", done.stdout)
            self.assertIn("+10.0%", done.stdout)

    def test_a_run_compared_with_itself_is_told(self):
        run = self.side("new", [record()])
        self.assertIn("PASS: 1 same (compared with itself)", self.moebench("compare", run, f"./{run}").stdout)
        self.assertNotIn("itself", self.compare([record()], [record()]).stdout)


class Statuses(GateTest):
    def test_worst_first(self):
        base = [record(name) for name in "abcdefgh"]
        new = [record("a"), record("b", 110), record("c", 150), record("d", 50), record("z")]
        new += [record("e", status="skipped"), record("f", status="failed"), record("g", status="wrong")]
        findings = self.judged(base, new, code=1)["findings"]
        self.assertEqual(
            " ".join(finding["id"][-1] + ":" + finding["result"] for finding in findings),
            "g:wrong f:failed h:missing e:skipped c:slower b:slower d:faster a:same z:new",
        )

    def test_each_fault_fails_alone(self):
        for rest in [[], *([record("b", status=status)] for status in ("skipped", "wrong", "failed"))]:
            self.compare([record(), record("b")], [record(), *rest], code=1)

    def test_a_case_that_never_ran_passes_unless_it_is_wrong(self):
        base = [record(), record("b", status="skipped")]
        self.compare(base, base)
        self.compare(base, [record()])
        self.compare(base, [record(), record("c", status="wrong")], code=1)

    def test_a_fault_in_one_of_several_runs_fails(self):
        self.write("new2/extra.json", document([record(status="wrong")]))
        self.assertEqual(self.results((100,), (100, 100), code=1), ["wrong"])

    def test_a_case_that_one_of_several_runs_lacks_fails(self):
        self.write("new2/extra.json", document([]))
        self.assertEqual(self.results((100,), (100, 100), code=1), ["missing"])
        self.assertEqual(self.results((100,), (100, 100), "--allow-missing"), ["same"])

    def test_part_of_a_suite(self):
        base = [record(), record("b")]
        self.compare(base, [record()], "--allow-missing")
        self.compare(base, [record()], "--filter", "gather/*/ours")
        self.compare(base, [record()], "--filter", "typo", code=2)
        notes = self.judged(base, base, "--filter", "ours", "--filter", "typo")["notes"]
        self.assertEqual(notes, ["--filter 'typo' matches no id"])

    def test_an_incomplete_file_fails_on_either_side(self):
        cut = document([record()], complete=False)
        self.assertIn("Incomplete: new.json: interrupted", self.compare([record()], cut, code=1).stdout)
        self.compare(cut, [record()], code=1)
        self.compare([record()], document([], complete=False), code=1)


class Comparability(GateTest):
    def test_other_hardware_transport_or_method(self):
        others = [document([record()], **fact) for fact in ({"gpu": "Other"}, {"method_version": 2}, {"mps": "false"})]
        others += [[record(**field)] for field in ({"device": "cpu"}, {"transport": "pcie"}, {"cache": "warm"})]
        for other in [*others, [record(launch="eager")]]:
            self.assertIn("Not comparable: ", self.compare([record()], other, code=5).stdout)
            self.compare([record()], other, "--force")

    def test_a_folder_of_mixed_hardware(self):
        self.write("base2/extra.json", document([record()], gpu="Other"))
        self.compare((100, 100), (100,), code=5)

    def test_a_gate_that_judged_nothing_does_not_pass(self):
        self.compare([record("a")], [record("b")], code=5)
        self.compare([], [], code=5)
        self.assertIn("nothing was judged", self.compare([], [record()], "--force", code=5).stdout)
        self.compare([record("a")], [record("b")], "--force", "--allow-missing", code=5)
        self.compare([record(status="skipped")], [record(status="skipped")], code=5)

    def test_a_new_driver_is_shown_and_compared(self):
        base = document([record()], driver="570", date="Monday")
        new = document([record(us=120)], driver="580", date="Friday", environment={"NCCL_ALGO": "Ring"})
        self.assertEqual(
            self.judged(base, new, code=1)["changes"], ["driver: 570 -> 580", "NCCL_ALGO: (unset) -> Ring"]
        )


class OtherWork(GateTest):
    def test_two_layer_files_of_one_name(self):
        layer = {"hidden": 32, "intermediate": 16, "experts": 4, "top_k": 2}
        for side, more in (
            ("old", {"shared_experts": 2}),
            ("new", {"shared_experts": 8, "latent": {"model_hidden": 64}}),
        ):
            model = self.write(f"{side}/b.json", layer | more)
            flags = ["--as-shipped", "--op", "layer", "--tokens", "1", "--device", "cpu", "-n", "1", "-w", "0"]
            self.moebench("fused-moe", "--model", model, *flags, "--json", f"{side}.json")
        told = self.moebench("compare", "old.json", "new.json", code=5).stdout
        self.assertRegex(told, r"Not comparable: another layer or load file .*model=b.*shared_intermediate: 32 -> 128")
        self.assertIn("model_hidden: (unset) -> 64", told)

    def test_another_layer_or_load_file_is_not_comparable(self):
        details = {"activation": "swiglu", "routing_checksum": "00000000000000e1"}
        base = [record(details=details)]
        for change in ({"activation": "relu2"}, {"routing_checksum": "00000000000000e2"}, {"expert_biases": True}):
            new = [record(details=details | change)]
            (line,) = self.judged(base, new, code=5)["not_comparable"]
            self.assertIn(*change, line)
            self.assertEqual(self.results(base, new, "--force"), ["same"])

    def test_a_folder_of_mixed_layers(self):
        for night, scale in enumerate((2.5, 1.5)):
            self.write(f"nights/{night}.json", document([record(details={"router_scale": scale})]))
        new = self.side("new", [record(details={"router_scale": 2.5})])
        self.assertIn("router_scale: 1.5 and 2.5 -> 2.5", self.moebench("compare", "nights", new, code=5).stdout)

    def test_other_counts_are_shown_and_compared(self):
        base = [record(wire_bytes=300, details={"active_experts": 8})]
        judged = self.judged(base, [record(us=200, wire_bytes=100, details={"active_experts": 7})], code=1)
        self.assertEqual(judged["not_comparable"], [])
        self.assertRegex("; ".join(judged["changes"]), "active_experts: 8 -> 7.*wire_bytes: 300 -> 100")

    def test_tactics_rounding_and_details_that_a_file_lacks_are_the_same_work(self):
        new = [record(details={"tactic": "b", "max_over_mean": 4 / 3, "routing_checksum": "1f", "router_scale": 2})]
        for details in ({"tactic": "a", "max_over_mean": 1.3333333, "router_scale": 2.0}, {}):
            judged = self.judged([record(details=details)], new)
            self.assertEqual(judged["not_comparable"] + judged["changes"], [])


class Limits(GateTest):
    def test_later_rules_win(self):
        rules = [{"id": "*/?", "threshold_percent": "30%"}, {"id": "*/b", "threshold_percent": 1}]
        rules += [{"id": "*/c", "ignore": True}, {"id": "typo/*", "floor_us": 1}]
        flags = ["--thresholds", self.write("limits.json", {"threshold_percent": 15, "rules": rules})]
        base = [record(name) for name in ("a", "b", "c", "other")]
        new = [record("a", 125), record("b", 103), record("c", 900), record("other", 110)]
        judgement = self.judged(base, new, *flags, code=1)
        self.assertEqual([finding["id"][-1] for finding in judgement["findings"] if finding["fails"]], ["b"])
        self.assertIn("'typo/*' matches no id", judgement["notes"][0])

    def test_ignore_waives_only_the_time(self):
        flags = ["--thresholds", self.write("limits.json", {"rules": [{"id": "*/nccl", "ignore": True}]})]
        base = [record(), record("nccl")]
        self.assertEqual(self.results(base, [record(), record("nccl", 900)], *flags), ["same", "not-gated"])
        for status in ("wrong", "failed", "skipped"):
            new = [record(), record("nccl", status=status)]
            self.assertEqual(self.results(base, new, *flags, code=1), [status, "same"])
        self.assertEqual(self.results(base, [record()], *flags, code=1), ["missing", "same"])

    def test_rules_set_the_noise_cap_and_the_tail(self):
        limits = {"noise_cap_percent": 0, "rules": [{"id": "*", "tail_percent": "1%"}]}
        flags = ["--thresholds", self.write("limits.json", limits)]
        self.assertEqual(self.results((97, 100, 103), (107,), *flags, code=1), ["inconclusive"])
        new = [record() | {"time_us": {"median": 100, "p90": 110}}]
        self.assertEqual(self.results([record()], new, *flags, code=1), ["slower-tail"])

    def test_bad_limits(self):
        for limits in ({"treshold_percent": 5}, {"floor_us": -1}, {"rules": [{"ignore": True}]}, [1]):
            done = self.compare((1,), (1,), "--thresholds", self.write("limits.json", limits), code=2)
            self.assertIn("limits.json", done.stderr)
        self.compare((1,), (1,), "--threshold", "nan", code=2)

    def test_least_percent_of_speed_of_light(self):
        run = [record(), record("cub", 900, role="baseline")]
        self.assertEqual(self.results(None, run, "--min-sol", "60"), ["meets-sol", "not-gated"])
        self.assertEqual(self.results(None, run, "--min-sol", "61", code=1), ["below-sol", "not-gated"])
        self.compare(run, run, "--min-sol", "61", code=1)
        self.compare(None, [record(), record("b", status="wrong")], "--min-sol", "1", code=1)
        self.compare(None, [record(sol_us=0)], "--min-sol", "1", code=5)
        self.compare(None, run, code=2)

    def test_a_plug_in_answers_to_the_least_percent(self):
        run = [record("mine", role="baseline", details={"plugin": "mine.so"})]
        self.assertEqual(self.results(None, run, "--min-sol", "60"), ["meets-sol"])
        self.assertEqual(self.results(None, run, "--min-sol", "61", code=1), ["below-sol"])


class Formats(GateTest):
    def test_text_from_files_stays_text(self):
        base, new = ([record(), record(HOSTILE, us)] for us in (100, 120))
        done = self.compare(base, new, "--junit", "gate.xml", "--markdown", "gate.md", code=1)
        self.assertNotIn("\x1b", done.stdout)

        suite = ElementTree.fromstring(self.read("gate.xml")).find("testsuite")
        self.assertEqual([suite.get("tests"), suite.get("failures")], ["2", "1"])
        self.assertIn(HOSTILE[:-1], suite[0].get("name"))
        self.assertIn("+20.0%", suite[0].find("failure").get("message"))

        (row,) = (line for line in self.read("gate.md").splitlines() if "**slower**" in line)
        self.assertEqual(row.replace("\\|", "").count("|"), 8)
        self.assertNotIn("<", "".join(row.split("`")[::2]))

    def test_junit_fails_when_nothing_was_compared(self):
        report = self.compare([record("a")], [record("b")], "--junit", "-", code=5).stdout
        self.assertEqual(ElementTree.fromstring(report).find("testsuite").get("errors"), "1")

    def test_long_lists_are_cut_unless_all_is_asked_for(self):
        base, new = ([record(str(i), us) for i in range(300)] for us in (100, 200))
        self.assertIn("and 100 more", self.compare(base, new, code=1).stdout)
        self.assertEqual(self.compare(base, new, "--all", code=1).stdout.count("+100.0%"), 300)

    def test_an_input_is_not_overwritten(self):
        self.compare((1,), (1,), "--json", "base1/0.json", code=2)


if __name__ == "__main__":
    unittest.main()
