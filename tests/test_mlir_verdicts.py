"""MLIR programs from outside the catalogue, each of a kind that could earn a false verdict."""

from pathlib import Path

import pytest

import kit

PROGRAMS = Path(__file__).with_name("programs")
MLIR_22 = Path("/usr/lib/llvm-22")
TOSA = "func.func(tosa-to-linalg,tosa-to-arith,linalg-fuse-elementwise-ops)"


def check(name, passes, **settings):
    return kit.check(PROGRAMS / f"{name}.mlir", passes=passes, **settings)


@pytest.mark.parametrize(
    ("name", "passes"),
    [
        ("either_order", "--scf-parallel-loop-tiling=parallel-loop-tile-sizes=2,2"),
        ("either_time", "--cse"),
        ("lowering_expand", "--cse"),
        ("lowering_sparse", "--sparsifier=enable-runtime-library=false"),
        ("lowering_two_prints", "--canonicalize --cse"),
        ("model_atomic", "--cse"),
        ("model_fptosi", ""),
        ("promise_dynamic_size", "--canonicalize"),
    ],
)
def test_a_right_program_is_right(name, passes):
    report = check(f"verdicts/{name}", passes)
    assert report.verdict == "right", report.summary


@pytest.mark.skipif(not MLIR_22.exists(), reason="MLIR 22 is not one of the kit's releases")
def test_a_release_may_number_its_enums_anew():
    report = check("verdicts/model_atomic", "--cse", mlir=str(MLIR_22))
    assert (report.verdict, report.outputs["print#1"].expected) == ("right", 2)


@pytest.mark.parametrize(
    ("name", "passes"),
    [("either_zero", "--canonicalize"), ("model_bool_vector", ""), ("undefined_divisor", "")],
)
def test_where_any_result_is_allowed_nothing_is_decided(name, passes):
    report = check(f"verdicts/{name}", passes)
    assert report.verdict == "undecided"
    assert "promises no value" in report.summary


@pytest.mark.parametrize(
    ("name", "passes", "words"),
    [
        ("undefined_empty", "--canonicalize", "tensor.empty (line 4)"),
        ("undefined_insert", "--canonicalize", "vector.insert out of range (line 4)"),
        ("undefined_shift", TOSA, "3 << 35, a shift of an int32"),
    ],
)
def test_an_undefined_value_is_the_fault_of_the_source(name, passes, words):
    report = check(f"verdicts/{name}", passes)
    assert (report.verdict, report.cause) == ("source-at-fault", "undefined-value")
    assert words in report.summary


@pytest.mark.parametrize(
    ("name", "step", "expected", "got"),
    [
        ("verdicts/empty_zero_sign", "arith-expand", "0.0", "-0.0"),
        ("verdicts/lowering_shared_fold", "tosa-layerwise-constant-fold", "1", "-1"),
        ("explanations/dropped_accumulator", "lower-vector-multi-reduction", "11", "1"),
        ("explanations/long_mask", "convert-vector-to-llvm", "5", "2"),
        ("explanations/skipped_iterations", "scf-for-loop-peeling{peel-front=true}", "27", "21"),
        ("explanations/split_index", "transform-interpreter", "70", "29"),
        ("explanations/stale_tensor", "loop-invariant-subset-hoisting", "1", "0"),
    ],
)
def test_a_wrong_print_is_blamed_on_its_step(name, step, expected, got):
    report = check(name, step)
    assert (report.verdict, report.step) == ("miscompiled", step.partition("{")[0])
    output = report.outputs["print#1"]
    assert (str(output.expected.flat[0]), str(output.got.flat[0])) == (expected, got)


@pytest.mark.parametrize(
    ("name", "step", "words"),
    [
        ("verdicts/empty_infinity", "affine-scalrep", "Nothing writes o[2]"),
        (
            "verdicts/empty_string",
            "affine-scalrep",
            r"'PASS\n'. After affine-scalrep it prints 'FA",
        ),
        (
            "explanations/narrowed_shift",
            "arith-int-range-narrowing{int-bitwidths-supported=32}",
            "1000 >> 33, a shift of an int32",
        ),
    ],
)
def test_other_differences_count_too(name, step, words):
    report = check(name, step)
    assert (report.verdict, report.step) == ("miscompiled", step.partition("{")[0])
    assert words in report.summary
