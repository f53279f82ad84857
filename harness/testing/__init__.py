"""Conformance checks for plugins, as `bench plugin check` runs them.

In a pytest suite:

    @parametrize_with_checks([MyRule()])
    def test_conforms(plugin, check):
        check(plugin)
"""

from harness.testing.checks import CHECKS, Check, CheckFailed, CheckResult, parametrize_with_checks, run_checks

__all__ = ["CHECKS", "Check", "CheckFailed", "CheckResult", "parametrize_with_checks", "run_checks"]
