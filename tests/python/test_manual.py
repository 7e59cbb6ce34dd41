"""Runs the examples, and the code blocks of the README and docs/: each page's in order, in a folder of its own.

sh, python  run. A page's Python blocks share their names.
console     runs the lines after "$ ". Each other line, but "...", must be printed; its numbers may differ.
cpp         is a piece of one main() for the page, which runs last.
json        is a network, and must compile.
text        is left alone.

After the language, where a rendered page does not show it, a block may have one of:

file=NAME      it is saved under that name before anything runs
from=FILE      it quotes that source file, with "..." for what it leaves out
needs=NAME     it is skipped without that Python module or program
skip="REASON"  it is never run

manual-0.1.0.md has the blocks of release 0.1.0 under the names of their pages. They run in the same way.
"""

import importlib.util
import os
import re
import runpy
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from stand_ins import stand_ins

import fascicle

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FROZEN = Path(__file__).with_name("manual-0.1.0.md")
FENCE = re.compile(r"^```(\w*)(.*)\n((?:.*\n)*?)```$", re.MULTILINE)
ENVIRONMENT = os.environ | {
    "PATH": f"{ROOT / 'build'}:{os.environ['PATH']}",
    # mpirun as root, on few cores, and with no network but the loopback.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "PRTE_MCA_prte_if_include": "lo",
}

each_page = pytest.mark.parametrize("page", PAGES, ids=[page.stem for page in PAGES])
built = pytest.mark.skipif(
    not all((ROOT / "build" / name).exists() for name in ("fascicle", "libfascicle.so")),
    reason="build/ lacks the program or the shared library",
)


@dataclass
class Block:
    page: Path = field(compare=False)
    line: int = field(compare=False)
    language: str
    marks: dict
    text: str


def blocks_of(page):
    text = page.read_text()
    return [
        Block(
            page,
            line=text.count("\n", 0, fence.start(3)) + 1,
            language=fence[1],
            marks=dict(word.split("=", 1) for word in shlex.split(fence[2])),
            text=fence[3],
        )
        for fence in FENCE.finditer(text)
    ]


def frozen_pages():
    """The blocks of release 0.1.0, by the name of their page."""
    lines = enumerate(FROZEN.read_text().splitlines(), 1)
    headings = [(number, line[2:]) for number, line in lines if re.fullmatch(r"# \S+\.md", line)]
    pages = {}
    for block in blocks_of(FROZEN):
        _, name = max(heading for heading in headings if heading[0] < block.line)
        pages.setdefault(name, []).append(block)
    return pages


def is_example(block):
    return "file" in block.marks or not (block.language == "text" or block.marks.keys() & {"skip", "from"})


def shell(script):
    command = ["bash", "-euo", "pipefail", "-c", f"exec 2>&1\n{script}"]
    done = subprocess.run(command, env=ENVIRONMENT, input="", capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, f"{script}\n{done.stdout}"
    return done.stdout


def folded(text):
    return " ".join(text.split())


def run_console(text):
    def forms(output):
        return [folded(re.sub(r"\d[\d.]*(e[-+]\d+)?", "0", line)) for line in output.splitlines()]

    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        printed = shell(command)
        assert set(forms(shown)) - {"", "..."} <= set(forms(printed)), f"{command}\n{printed}"


def run_cpp(blocks):
    """Each block opens a scope inside the last one's, so it may use the earlier names or declare them anew."""
    include = re.compile(r"^#include.*", re.MULTILINE)
    includes = [line for block in blocks for line in include.findall(block.text)]
    scopes = [f'{{\n#line {block.line} "{block.page}"\n{include.sub("", block.text)}' for block in blocks]
    Path("page.cpp").write_text("\n".join([*includes, "int main()", *scopes, "}" * len(scopes)]))
    shell("c++ -std=c++20 page.cpp -Iinclude -Lbuild -Wl,-rpath,build -lfascicle -o page && ./page")


def run(block, names, pieces):
    match block.language, block.marks:
        case _, {"skip": reason}:
            pytest.skip(reason)
        case _, {"needs": need} if not (shutil.which(need) or importlib.util.find_spec(need)):
            pytest.skip(f"{need} is not installed")
        case _, {"from": file}:
            source = folded((ROOT / file).read_text())
            assert [part for part in map(folded, block.text.split("...\n")) if part not in source] == []
        case ("text", _) | (_, {"file": _}):
            pass
        case "sh", _:
            shell(block.text)
        case "console", _:
            run_console(block.text)
        case "python", _:
            exec(compile("\n" * (block.line - 1) + block.text, block.page, "exec"), names)  # noqa: S102
        case "json", _:
            Path("network.json").write_text(block.text)
            shell("fascicle plan network.json")
        case "cpp", _:
            pieces.append(block)
        case _:
            pytest.fail(f"give the block a language or a mark that {Path(__file__).name} knows")


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory):
    """As the checkout is after the tutorial, and with the stand-ins."""
    folder = tmp_path_factory.mktemp("reader")
    for name in ("build", "examples", "include"):
        (folder / name).symlink_to(ROOT / name)
    for name, content in stand_ins().items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    shell(f"cd '{folder}' && fascicle train mlp:_,16,_ examples/flowers.csv --instances 16 -o flowers.safetensors")
    return folder


@pytest.fixture
def run_page(readers_folder, tmp_path, monkeypatch, subtests):
    def run_blocks(blocks):
        monkeypatch.chdir(shutil.copytree(readers_folder, tmp_path / "reader", symlinks=True))
        names, pieces = {}, []
        for block in blocks:
            if "file" in block.marks:
                Path(block.marks["file"]).write_text(block.text)
        for block in blocks:
            with subtests.test(f"{block.page.name}:{block.line}"):
                run(block, names, pieces)
        if pieces:
            run_cpp(pieces)

    return run_blocks


@built
@each_page
def test_code_runs(page, run_page):
    blocks = blocks_of(page)
    assert 2 * len(blocks) == page.read_text().count("```")
    run_page(blocks)


@built
@pytest.mark.parametrize("name", frozen_pages())
def test_the_examples_of_the_first_release_still_run(name, run_page):
    # A block can depend on all that come before it, so only a page that starts with the same blocks covers them.
    blocks = frozen_pages()[name]
    current = list(filter(is_example, blocks_of(ROOT / name))) if ROOT / name in PAGES else []
    if current[: len(blocks)] == blocks:
        pytest.skip("test_code_runs runs the same blocks")
    run_page(blocks)


@each_page
def test_links_lead_somewhere(page):
    def leads(target):
        name, _, anchor = target.partition("#")
        file = page.parent / (name or page.name)
        if not (anchor and file.exists()):
            return file.exists()
        headings = re.findall(r"^#+ (.*)", FENCE.sub("", file.read_text()), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    targets = re.findall(r"\]\((?!http)([^)]*)\)", FENCE.sub("", page.read_text()))
    assert [target for target in targets if not leads(target)] == []


def words_in_code(*pages):
    """Those between backticks."""
    code = " ".join(re.findall(r"`+([^`]+)`+", "\n".join(page.read_text() for page in pages)))
    return set(re.findall(r"[\w-]+", code))


def test_the_readme_has_every_folder():
    folders = {file.parent.name for file in ROOT.glob("*/CMakeLists.txt")}
    assert folders - words_in_code(ROOT / "README.md") == set()


def test_the_reference_has_every_python_name():
    assert set(fascicle.__all__) - words_in_code(ROOT / "docs/python.md") == set()


def test_the_reference_has_every_cpp_name():
    headers = "".join(header.read_text() for header in ROOT.glob("include/fascicle/*.hpp"))
    types = re.findall(r"^(?:struct|class|enum class|using) (\w+)[^;\w]", headers, re.MULTILINE)
    functions = re.findall(r"^[\w\[][^(\n]* (\w+)\(", headers, re.MULTILINE)
    assert {"Batch", "mlp"} <= {*types, *functions}
    assert {*types, *functions} - words_in_code(ROOT / "docs/library.md") == set()


@built
def test_the_reference_has_every_option():
    commands = re.findall(r"^fascicle (\w+)", blocks_of(ROOT / "docs/commands.md")[0].text, re.MULTILINE)
    options = set(re.findall(r"--[a-z][\w-]*", shell("\n".join(f"fascicle {name} --help" for name in commands))))
    settings = {"--" + word.replace("_", "-") for word in words_in_code(ROOT / "docs/training.md")}
    assert "--trainer" in options
    assert options - settings - words_in_code(*PAGES) == set()


@pytest.mark.parametrize(
    ("example", "last_words"),
    [
        ("sweep", "The best is"),
        ("population_training", "The best error"),
        ("lander", "lands softly"),
        ("pole_balancer", "keeps the pole up"),
        ("map_elites", "can park"),
        ("outside_gymnasium", "mean return"),
        ("neat_xor", "[1, 1] -> "),
        ("neat_cartpole", "mean return"),
    ],
)
def test_example(example, last_words, capsys, tmp_path, monkeypatch):
    for module in {"neat", "gymnasium"} & set(example.split("_")):
        pytest.importorskip(module)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / f"examples/{example}.py"))
    assert last_words in capsys.readouterr().out.splitlines()[-1]
