"""A user's own format, built outside the tree against an installation."""

import os
import platform
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import (
    SOURCE,
    find_single_file,
    get_make_variable,
    normal,
    numzoo,
    read_columns,
    run,
    run_expecting_error,
    write_experiment,
)

# Without the sanitizers' flags, which keep loops from vectorising.
COMPILER = " ".join(
    word for word in get_make_variable("CC").split() if "sanitize" not in word
)
INNER_NEIGHBOUR_EXPRESSION = "root * root > magnitude ? root - 1 : root;"


def build_plugin(
    program, directory, name, edit=lambda text: text, flags="", options=()
):
    """Makes a plugin from the template, and returns the options of a command that can use it."""
    environment = os.environ | {
        "CC": COMPILER,
        "CFLAGS": flags,
        "NUMZOO_PLUGIN_PATH": str(directory),
    }
    arguments, options = (name, *options), {"program": program, "env": environment}
    numzoo("plugin", "new", *arguments, cwd=directory, **options)
    source = directory / f"{name}.c"
    source.write_text(edit(source.read_text()))
    numzoo("plugin", "build", source, **options)
    return options


@pytest.fixture(scope="module")
def program(relocated_installation):
    return find_single_file(relocated_installation, "bin/numzoo")


@pytest.fixture(scope="module")
def squares(program, tmp_path_factory):
    directory = tmp_path_factory.mktemp("my formats")
    return build_plugin(program, directory, "squares", flags="-Wall -Wextra -Werror")


def prepare_sweep(*formats):
    write_experiment(
        {"x": normal(16, 64), "w": normal(8, 64, seed=1)},
        [{"op": "einsum", "equation": "mk,nk->mn", "input": "x", "weight": "w"}],
        formats,
    )
    return "sweep", "experiment.yaml", "-o", "results.h5"


def test_plugin_is_listed_and_described(squares):
    assert "signed squares" in numzoo("formats", **squares)
    assert "-9 -4 -1 0 1 4 9\n" in numzoo("formats", "squares:width=3", **squares)


def test_plugin_rounds_with_a_scale(squares):
    np.save("x.npy", np.array([[98, 9, -20], [49, 7, 0.4]], np.float32))
    numzoo("round", "squares:scale=bfloat16", "x.npy", "-o", "y.npy", **squares)
    assert np.load("y.npy").tolist() == [[98, 8, -18], [49, 9, 0]]


def test_plugin_from_the_released_template_builds_and_verifies(program, tmp_path):
    released = (SOURCE / "tests/cli/plugin-0.1/my_format.c").read_text()
    options = build_plugin(program, tmp_path, "my_format", edit=lambda _: released)
    assert "-9 -4 -1 0 1 4 9\n" in numzoo("formats", "my_format:width=3", **options)
    numzoo("verify", "my_format:width=4", **options)


def test_plugin_runs_in_a_sweep(squares):
    numzoo(*prepare_sweep("squares:width=4..6,scale=binary16,block_size=32"), **squares)
    assert read_columns()["weight_bits"].tolist() == [4.5, 5.5, 6.5]
    assert np.diff(read_columns()["sqnr_db"]) == pytest.approx(6.5, abs=1.5)


@pytest.mark.skipif(not os.environ.get("NVCC"), reason="the build has no CUDA")
def test_plugin_has_gpu_kernels(squares):
    directory = Path(squares["env"]["NUMZOO_PLUGIN_PATH"])
    assert b"nz_round_vectors" in (directory / "squares.32.fatbin").read_bytes()
    assert b"nz_apply" in (directory / "squares.64.fatbin").read_bytes()


def test_plugin_passes_verification(squares):
    assert " ok " in numzoo("verify", "squares", **squares)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="looks for AVX instructions")
def test_plugin_is_vectorised(squares):
    module = Path(squares["env"]["NUMZOO_PLUGIN_PATH"], "squares.so")
    code = subprocess.check_output(["objdump", "-d", module], text=True).splitlines()
    # Only round_value rounds to an integer.
    assert any("vroundps" in line and "%ymm" in line for line in code)


def test_an_incorrect_plugin_fails_verification_and_audit(program, tmp_path):
    def inject_bug(text):
        assert INNER_NEIGHBOUR_EXPRESSION in text
        return text.replace(INNER_NEIGHBOUR_EXPRESSION, "nz_at_least(root - 2, 0);")

    wrong = build_plugin(program, tmp_path, "wrong", inject_bug, "-O0")
    completed = run("verify", "wrong", **wrong)
    assert completed.returncode == 1
    assert "but MPFR gives" in completed.stderr
    assert "audit: wrong:" in run_expecting_error(
        *prepare_sweep("wrong:scale=binary32"), status=1, **wrong
    )
    assert "audit: wrong:" in run_expecting_error(
        "compare", "x.npy", "-f", "wrong", status=1, **wrong
    )


def test_a_bug_at_a_non_default_parameter_fails_verification(program, tmp_path):
    def inject_bug(text):
        for right, wrong in (
            ("double max_root;", "double max_root, slip;"),
            ('code"},', 'code"}, {"power", NZ_REAL, 1, 3, NULL, "2", ""},'),
            ("    return NULL;", "f->slip = arguments[1].number != 2; return NULL;"),
            ("nz_real root_is_odd", "root += NZ_R(f->slip); nz_real root_is_odd"),
        ):
            assert right in text
            text = text.replace(right, wrong)
        return text

    latent_bug = build_plugin(program, tmp_path, "lurking", inject_bug, "-O0")
    assert " ok " in numzoo("verify", "lurking:power=2", **latent_bug)
    assert "but MPFR gives" in run("verify", "lurking", **latent_bug).stderr


def test_an_abi_mismatch_is_reported_with_the_plugin_name(
    relocated_installation, program, monkeypatch
):
    Path("old.c").write_text(
        "#include <numzoo/plugin.h>\n"
        "static const nz_family family = {sizeof family, NZ_PLUGIN_ABI + 100};\n"
        "const nz_family *nz_plugin_family(void) { return &family; }\n"
    )
    headers = find_single_file(relocated_installation, "numzoo.h").parent
    compile_command = [
        *COMPILER.split(),
        "-shared",
        "-fPIC",
        f"-I{headers}",
        "old.c",
        "-o",
        "old.so",
    ]
    subprocess.run(compile_command, check=True)
    assert "unknown format" in run_expecting_error("formats", "old", program=program)
    monkeypatch.setenv("NUMZOO_PLUGIN_PATH", str(Path.cwd()))
    assert "old.so has ABI version 10" in run_expecting_error(
        "formats", "old", program=program
    )
    assert "refused: " in numzoo("formats", program=program)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["new", "My-Format"], "cannot name a format"),
        (["new", "fp8"], "names a format already"),
        (["new", "mine"], "mine.c exists already"),
        (["build", "other.c"], "other.c: no such file"),
        (["make"], "allowed: new, build"),
    ],
)
def test_invalid_plugin_commands_are_rejected(program, arguments, message):
    Path("mine.c").write_text("my work")
    assert message in run_expecting_error("plugin", *arguments, program=program)


def test_a_failed_build_keeps_the_old_module(program):
    Path("mine.c").write_text("my work")
    Path("mine.so").write_text("the old module")
    completed = run("plugin", "build", "mine.c", program=program)
    assert (completed.returncode, completed.stderr.splitlines()[-1]) == (
        2,
        "numzoo: mine.c does not compile",
    )
    assert sorted(os.listdir()) == ["mine.c", "mine.so"]
    assert Path("mine.so").read_text() == "the old module"
