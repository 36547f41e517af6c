#!/usr/bin/env python3
"""Measures eggfold beside LLVM 22 on real programs, which it first fetches and builds.

Needs cargo, clang-22 and llvm-22, and valgrind for `executed`. The programs are kept in
$EGGFOLD_CORPUS (default ~/.cache/eggfold-corpus).
"""

import argparse
import re
import resource
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.dont_write_bytecode = True

from corpus import CORPUS, PROGRAMS, build, run

ROOT = Path(__file__).resolve().parents[2]
INSTCOMBINE = "instcombine<no-verify-fixpoint>"
CLEAN_UP = f"{INSTCOMBINE},early-cse<memssa>,{INSTCOMBINE},simplifycfg,{INSTCOMBINE}"
# Plain jumps and hints make next to no code, so they are not counted.
INSTRUCTION = re.compile(r"^  (?!br label |(?:tail )?call void @llvm\.(?:lifetime\.|assume\b|experimental\.noalias))[^ #\];]", re.M)


class Bench:
    def __init__(self, eggfold: Path, names: list[str], scratch: Path) -> None:
        self.eggfold, self.names, self.scratch = eggfold, names, scratch

    def modules(self, form: str) -> list[Path]:
        return [path for name in self.names if (path := CORPUS / form / f"{name}.ll").exists()]

    def ours(self, module: Path, *flags: str) -> Path:
        run(self.eggfold, "opt", module, "-o", self.scratch / "ours.ll", *flags)
        return self.scratch / "ours.ll"

    def llvm(self, module: Path, passes: str) -> Path:
        run("opt-22", "-S", f"-passes={passes}", module, "-o", self.scratch / "llvm.ll")
        return self.scratch / "llvm.ll"

    def compiled(self, module: Path) -> Path:
        run("llc-22", "-O2", "-relocation-model=pic", "-filetype=obj", module, "-o", self.scratch / "module.o")
        return self.scratch / "module.o"

    def strength(self) -> None:
        """Instructions left."""
        def size(module: Path) -> int:
            return len(INSTRUCTION.findall(module.read_text()))

        row("", "input", "instcombine", "clean-up", "greedy", "eggfold")
        for form in ("raw", "o2"):
            total: Counter[int] = Counter()
            for module in self.modules(form):
                sizes = [size(module), size(self.llvm(module, INSTCOMBINE)), size(self.llvm(module, CLEAN_UP)),
                         size(self.ours(module, "--engine", "greedy")), size(self.ours(module))]
                row(label(module), *sizes)
                total.update(dict(enumerate(sizes)))
            removed = [total[0] - total[column] for column in range(1, 5)]
            row(f"{form} removed", "", *(f"{count / removed[0]:.2f}x" if form == "raw" else f"{count / total[0]:.2%}" for count in removed))

    def beside_baseline(self, measure) -> None:
        """The baseline is LLVM's clean-up for raw code, and the input itself after -O2."""
        row("", "baseline", "eggfold", "ratio")
        for form in ("raw", "o2"):
            ratios = []
            for module in self.modules(form):
                baseline = measure(self.llvm(module, CLEAN_UP) if form == "raw" else module)
                ours = measure(self.ours(module))
                ratios.append(ours / baseline)
                row(label(module), baseline, ours, f"{ratios[-1]:.4f}")
            row(f"{form} mean", "", "", f"{statistics.geometric_mean(ratios):.4f}")

    def codesize(self) -> None:
        """Bytes of machine code from llc -O2."""
        def text_bytes(module: Path) -> int:
            rows = (line.split() for line in run("llvm-size-22", "-A", self.compiled(module)).splitlines())
            return sum(int(cells[1]) for cells in rows if cells and cells[0].startswith(".text"))

        self.beside_baseline(text_bytes)

    def executed(self) -> None:
        """Machine instructions that each program runs, under callgrind."""
        def count(module: Path) -> int:
            runtime = []
            if "rustc version" in module.read_text():
                folder = Path(run("rustc", "--print", "target-libdir").strip())
                runtime = [next(folder.glob("libstd-*.so")), f"-Wl,-rpath,{folder}"]
            program, profile = self.scratch / "program", self.scratch / "profile"
            # llc drops the body of an `available_externally` function, and some of those exist only to be inlined.
            run("opt-22", "-passes=always-inline", module, "-o", inlined := self.scratch / "inlined.bc")
            run("clang++-22", self.compiled(inlined), *runtime, "-lm", "-o", program)
            run("valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={profile}", program)
            return int(re.findall(r"^totals: (\d+)", profile.read_text(), re.M)[0])

        self.beside_baseline(count)

    def speed(self) -> None:
        """CPU time of the whole process on one thread: the median of five runs, in turn with opt."""
        def seconds(action) -> float:
            start = resource.getrusage(resource.RUSAGE_CHILDREN)
            action()
            end = resource.getrusage(resource.RUSAGE_CHILDREN)
            return end.ru_utime + end.ru_stime - start.ru_utime - start.ru_stime

        row("", "opt, ms", "eggfold, ms", "ratio")
        ratios = []
        for module in [*self.modules("raw"), *self.modules("o2"), *self.modules("debug"), ROOT / "examples/greeting.ll"]:
            pairs = [(seconds(lambda: self.llvm(module, INSTCOMBINE)), seconds(lambda: self.ours(module, "--threads", "1"))) for _ in range(5)]
            peer, ours = map(statistics.median, zip(*pairs))
            ratios.append(peer / ours)
            row(label(module), round(peer * 1000), round(ours * 1000), f"{ratios[-1]:.2f}x")
        row("mean", "", "", f"{statistics.geometric_mean(ratios):.2f}x")


def label(module: Path) -> str:
    return f"{module.parent.name}/{module.stem}"


def row(name: str, *cells: object) -> None:
    print(f"{name:18}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def main() -> None:
    names, figures = [program.name for program in PROGRAMS], ["strength", "codesize", "speed", "executed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", nargs="+", choices=figures, default=figures[:3])
    parser.add_argument("--programs", nargs="+", choices=names, default=names)
    parser.add_argument("--eggfold", type=Path, help="a binary to measure, in place of a fresh release build")
    options = parser.parse_args()
    if not options.eggfold:
        run("cargo", "build", "--release", "--target-dir", ROOT / "target", cwd=ROOT)
    for program in PROGRAMS:
        if program.name in options.programs:
            build(program, CORPUS)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.eggfold or ROOT / "target/release/eggfold", options.programs, Path(scratch))
        for figure in (getattr(bench, name) for name in options.figures):
            print(f"\n{figure.__doc__}")
            figure()


if __name__ == "__main__":
    main()
