"""Every form of program gets the same evidence: all kinds of values, several sizes, and float64."""

import numpy as np
import pytest
from paths import TESTS

import kit
from kit.backends.mlir.builds import Build

PROGRAMS = TESTS / "programs/evidence"
RIGHT = [
    "absolute_by_bits.py",
    "accused_graph_f16_sum.py",
    "accused_untraced_sum.py",
    "affine_offset.mlir",
    "alternating_rfactor.py",
    "bfloat_reciprocal.mlir",
    "blocked_prefix_sum.py",
    "chaotic_recurrence.py",
    "cramer_by_column.py",
    "distributed_before_relu.py",
    "energy_rfactor.py",
    "floats_in_bytes.mlir",
    "glu_tanh_gradient.py",
    "gpu_sum_into_bytes.py",
    "graph_half_softmax.py",
    "graph_merged_sums.py",
    "index_via_temp.py",
    "lanes_after_memset.py",
    "lazy_table.mlir",
    "leaky_after_centring.py",
    "leaky_at_its_tie.py",
    "lerp_merged_mask.py",
    "masked_rfactor.py",
    "mean_guarded_count.py",
    "merged_tests.py",
    "normal_fma.mlir",
    "online_softmax.py",
    "radiation_fma.mlir",
    "ragged_tiles.py",
    "random_beside_scratch.mlir",
    "reciprocal.py",
    "reference_int_mean.py",
    "reference_int_scale.py",
    "reference_rope.py",
    "rodrigues.py",
    "running_mean.py",
    "sign_of_nan.mlir",
    "sine_f64.mlir",
    "stabilised_softmax.py",
    "stable_softmax.py",
    "stride_cache.py",
    "undecided_large_rfactor.py",
    "untraced_argmax.py",
    "untraced_assertion.mlir",
    "untraced_bessel.mlir",
    "untraced_guarded_read.py",
    "untraced_log_ratio.py",
    "untraced_running_maximum.py",
    "untraced_table_limit.py",
    "untraced_widen.py",
    "winograd.py",
    "zscore_reciprocal.py",
]
RIGHT_WITH_TOLERANCE = ["rtol_reference.py", "rtol_rfactor.py"]
FAULTY = ["reference_half_temp.py", "reference_large_int16.py", "reference_long_chirp.py"]
UNDECIDED = ["gpu_half_ignored_stride.py"]
NOT_WRONG = {*RIGHT, *RIGHT_WITH_TOLERANCE, *FAULTY, *UNDECIDED}
WRONG = sorted({x.name for x in PROGRAMS.glob("*.*")} - NOT_WRONG)
# Large programs, and those with several sizes.
SLOW = {
    "absolute_by_bits.py",
    "affine_offset.mlir",
    "aligned_chunks.py",
    "allclose_rtol.py",
    "arena_never_released.mlir",
    "argmax_slightly_off.py",
    "beta_zero_main_loop.py",
    "big_path.mlir",
    "big_square.py",
    "block_window.py",
    "blocked_prefix_sum.py",
    "causal_tiles.py",
    "chaotic_recurrence.py",
    "chirp_index.mlir",
    "clamped_positions.py",
    "count_in_half.py",
    "count_int16.py",
    "counted_overflow.mlir",
    "counted_steps.py",
    "decode_beside_threshold.py",
    "deferred_modulo.mlir",
    "distributed_before_relu.py",
    "division_by_shift.py",
    "double_accumulator.py",
    "dropped_lane.mlir",
    "early_cast.py",
    "echo_delay.mlir",
    "edge_microkernel.py",
    "energy_rfactor.py",
    "fade_in_seconds.mlir",
    "fast_path.py",
    "fir_in_chunks.py",
    "first_turn_peeled.mlir",
    "fits_16_bits.mlir",
    "flag_bit.py",
    "gpu_aspect_ratio.py",
    "gpu_capped_grid.py",
    "gpu_largest_difference.py",
    "gpu_long_path_negative.py",
    "gpu_nansum_length.py",
    "gpu_one_block.py",
    "gpu_or_aligned.py",
    "gpu_sum_into_bytes.py",
    "gpu_three_conditions.py",
    "gpu_two_stage_max.py",
    "graph_equal_sizes.py",
    "graph_f16_tolerance_3.py",
    "graph_half_mean.py",
    "graph_half_softmax.py",
    "graph_long_norm.py",
    "graph_long_phase.py",
    "graph_mask_as_factor.py",
    "graph_masked_argmax.py",
    "graph_masked_cell.py",
    "graph_merged_sums.py",
    "graph_mode_tensor.py",
    "graph_nearest_point.py",
    "graph_shared_kernel.py",
    "graph_smaller_fill.py",
    "graph_squared_limit.py",
    "graph_squared_range.py",
    "guard_8_body_16.py",
    "guard_forgets_k.py",
    "half_accumulator_overflows.py",
    "half_positions.py",
    "head_dimension.py",
    "index_through_float.py",
    "index_times_constant.mlir",
    "kahan_reassociated.mlir",
    "ladder_of_sizes.py",
    "lanes_after_memset.py",
    "large_column_sum.py",
    "large_unpack_digit.py",
    "limit_like_a_stride.py",
    "limits_in_bytes.py",
    "long_aligned_rows.py",
    "long_and_aligned.py",
    "long_maximum.py",
    "long_scalar_length.py",
    "many_tiles.py",
    "mlir_one_size.mlir",
    "mlir_one_size_3.mlir",
    "no_grid_stride.py",
    "onnx_division_by_floats.py",
    "onnx_gather_inner.py",
    "opcode_and_lengths.py",
    "opcode_with_wide_data.py",
    "pair_count.py",
    "peeled_with_no_cells.mlir",
    "phase_drift.mlir",
    "policy_with_nan.mlir",
    "precondition_sizes.py",
    "product_of_sizes.py",
    "random_beside_scratch.mlir",
    "ratio_of_sizes.py",
    "reference_long_chirp.py",
    "ring_mask.py",
    "running_counter.mlir",
    "running_mean.py",
    "scalar_shift.py",
    "scan_third_chunk.py",
    "sixth_opcode.mlir",
    "split_k_for_one_row.py",
    "static_maximum.mlir",
    "two_large_sizes.py",
    "two_named_sizes.mlir",
    "two_narrowings.mlir",
    "undecided_large_rfactor.py",
    "untraced_argmax.py",
    "untraced_assertion.mlir",
    "untraced_bessel.mlir",
    "untraced_bias.mlir",
    "untraced_long_sum.py",
    "untraced_region.py",
    "untraced_table_limit.py",
    "window_dropped.py",
}
SMALLEST_SIZES = {
    "tvm_one_size.py": "n = 1;",
    "gpu_one_block.py": "n = 65;",
    "first_turn_peeled.mlir": "x_dim0 = 0;",
}
EXPLAINED = {
    "opcode_with_wide_data.py": ">> 1",
    "untraced_overread.py": "is outside A",
    "untraced_race.py": "races with a store",
    "onnx_f16_average.py": "the sum is kept in float16, and stops growing at 1024.",
    "graph_half_mean.py": "the sum is kept in float16",
    "graph_f16_range.py": "is too large for float16",
    "long_maximum.py": "is made without A[0, 99968]",
    "long_maximum_3.py": "is made without A[0, 512]",
}
HALVED = "for i in range({n}):\n    B[i] = A[i] * T.float16({factor})"


def marked(names):
    return [pytest.param(x, marks=[pytest.mark.slow] if x in SLOW else []) for x in names]


@pytest.mark.parametrize("name", marked(WRONG))
def test_a_mistake_is_caught(name):
    report = kit.check(PROGRAMS / name)
    assert report.verdict == "miscompiled"
    if name in SMALLEST_SIZES:
        assert SMALLEST_SIZES[name] in " ".join(report.notes)
    if name in EXPLAINED:
        assert EXPLAINED[name] in report.summary


@pytest.mark.parametrize("name", marked(RIGHT))
def test_what_only_rounds_otherwise_is_right(name):
    assert kit.check(PROGRAMS / name).verdict == "right"


@pytest.mark.parametrize("name", marked(FAULTY))
def test_a_source_is_held_to_its_reference_on_all_kinds_of_values(name):
    assert kit.check(PROGRAMS / name).verdict == "source-at-fault"


@pytest.mark.parametrize("name", UNDECIDED)
def test_open_strides_are_not_right_by_a_dense_trace_alone(name):
    report = kit.check(PROGRAMS / name)
    assert (report.verdict, "any strides" in report.summary) == ("undecided", True)


@pytest.mark.parametrize("name", RIGHT_WITH_TOLERANCE)
def test_a_usual_tolerance_does_not_accuse_on_the_kits_huge_inputs(name):
    assert kit.check(PROGRAMS / name, rtol=1e-4, atol=1e-4).verdict == "right"


def test_a_size_that_the_user_sets_is_the_only_one_tried():
    assert kit.check(PROGRAMS / "tvm_one_size.py", n=8).verdict == "right"


@pytest.mark.parametrize("n", [8, 300_000])
@pytest.mark.slow
def test_the_users_tolerance_is_obeyed_at_any_size(kernel, n):
    source, planted = (HALVED.format(n=n, factor=factor) for factor in (0.5, 0.505))
    settings = {"dtype": "float16", "n": n}
    assert kernel(source, planted, **settings, rtol=0.02, atol=1e-6).verdict == "right"
    assert kernel(source, planted, **settings, rtol=0.001).verdict == "miscompiled"


def test_the_users_tolerance_is_obeyed_for_a_model():
    path = PROGRAMS / "onnx_f16_average.py"
    assert kit.check(path, rtol=0.001).verdict == "miscompiled"
    assert kit.check(path, rtol=0.9).verdict == "right"


def test_a_reference_that_gives_nan_for_a_number_is_not_met(kernel):
    def reference(A):
        return {"B": np.full(A.shape, np.nan, "float32")}

    report = kernel("for i in range(8):\n    B[i] = A[i]", dtype="float32", reference=reference)
    assert report.verdict == "source-at-fault"


def test_a_large_source_is_held_to_its_reference_on_each_kind_by_itself(kernel):
    def reference(A):
        return {"B": A + (not A.any())}

    report = kernel("for i in range(400_000):\n    B[i] = A[i]", n=400_000, reference=reference)
    assert report.verdict == "source-at-fault"


def test_a_matmul_with_a_relu_has_no_note_about_cells_left_out(script):
    report = script(
        "def program():\n"
        "    A, B = (te.placeholder((4, 4), 'float32', name=x) for x in 'AB')\n"
        "    return te.create_prim_func([A, B, topi.nn.relu(topi.matmul(A, B))])\n"
    )
    assert report.verdict == "right"
    assert "not compared" not in " ".join(report.notes)


def test_an_output_that_is_saturated_on_every_input_is_undecided(kernel):
    body = "for i in range(8):\n    B[i] = T.tanh(T.sin(A[i]) * T.float32({}) + T.float32(50))"
    report = kernel(body.format(1), body.format(2), dtype="float32")
    assert report.verdict == "undecided"
    assert "hardly changes" in report.summary


def test_a_test_that_never_goes_the_other_way_is_undecided(kernel):
    body = "for i in range(8):\n    B[i] = T.Select(T.sin(A[i]) * T.cos(A[i]) > {}, 1.0, 0.0)"
    report = kernel(body.format(0.7), body.format(0.8), dtype="float32")
    assert report.verdict == "undecided"


def test_an_output_that_is_never_a_number_is_undecided(kernel):
    body = "for i in range(8):\n    B[i] = T.sqrt(T.sin(A[i]) - T.float32({}))"
    report = kernel(body.format(2), body.format(3), dtype="float32")
    assert report.verdict == "undecided"
    assert "NaN or infinite on all the inputs" in report.summary


def test_an_output_that_is_constant_by_algebra_is_right():
    text = "func.func @f(%x: i32) -> i32 {\n %r = arith.subi %x, %x : i32\n return %r : i32\n}"
    assert kit.check(text, "--canonicalize").verdict == "right"


GATHER = """func.func @f(%a: memref<8xi8>, %at: memref<1xi32>) -> i8 {
  %k = affine.load %at[0] : memref<1xi32>
  %i = arith.index_cast %k : i32 to index
  %x = memref.load %a[%i] : memref<8xi8>
  return %x : i8
}"""


def test_with_no_trace_only_the_integers_that_are_indices_are_kept_small():
    plan = kit.check(GATHER)._diagnosis.plan
    assert Build(plan, ()).integer_limits() == {"at": (0, 1)}


STRIDED = "memref<2x3xi32, strided<[?, 1], offset: ?>>"
LAST_CELL = f"""func.func @f(%a: {STRIDED}) -> i32 {{
  %x = affine.load %a[1, 2] : {STRIDED}
  affine.store %x, %a[0, 0] : {STRIDED}
  return %x : i32
}}"""


def test_a_memref_with_open_strides_is_passed_with_gaps(tmp_path):
    assert kit.check(LAST_CELL, passes="--lower-affine").verdict == "right"
    as_dense = LAST_CELL.replace(
        f"%x = affine.load %a[1, 2] : {STRIDED}",
        "%d = memref.reinterpret_cast %a to offset: [0], sizes: [2, 3], strides: [3, 1]"
        f" : {STRIDED} to memref<2x3xi32>\n"
        "  %x = affine.load %d[1, 2] : memref<2x3xi32>",
    )
    dumps = [f"// -----// IR Dump {x} P (p) //----- //\n" for x in ("Before", "After")]
    assert kit.check(f"{dumps[0]}{LAST_CELL}\n{dumps[1]}{as_dense}\n").verdict == "miscompiled"


def test_a_string_that_a_loop_prints_is_compared_in_every_turn():
    loop = 'affine.for %i = 0 to 3 {\n vector.print str "hello"\n }'
    report = kit.check(f"func.func @main() {{\n {loop}\n return\n}}", "--cse")
    assert (report.notes, report.to_dict()["compared"]["exact"]) == ([], 15)
