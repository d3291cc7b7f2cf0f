moebench_unit_tests(harness moebench_cli)
moebench_add_folders()
