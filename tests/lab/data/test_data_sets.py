import json
from itertools import combinations
from random import Random

import pytest
import yaml

from portwright.lab.data.building import build, credits_of
from portwright.lab.data.description import Credits
from portwright.lab.data.fair import assess
from portwright.lab.data.markdown import front_matter
from portwright.lab.data.rows import Call, Row, read_data_set, write_rows
from portwright.lab.data.shapes import skeleton
from portwright.lab.data.splitting import NEAR, divide, join
from portwright.source.errors import InputError

CREDITS = Credits("Loops: <b>|x", ("A Lab",), "doi:10.5555/12345", "https://example.org/loops", date="2030-01-31")


def function(seed, extra="", name="f"):
    chance = Random(seed)
    parts = ("a[i]", "(x)", "sin(x)", "-x", "g(x, a)", "*a", "a[x % 2]", "!x", "s.x", "a->x")
    body = " ".join(f"{chance.choice(parts)} {chance.choice('+-*/<&|^')}" for _ in range(30))
    source = f"int {name}(int x) {{ {extra} return {body} 1; }}\n"
    return Row(kind="function", language="c", source=source, origin="by hand", licence="MIT")


def homes(division):
    return {row.id: split for split, rows in division.splits.items() for row in rows}


def test_exact_and_renamed_duplicates_go_and_different_code_stays():
    first = function(0)
    renamed = Row(kind="function", source="// a copy\n" + first.source.replace("x", "other").replace(" ", "  "))
    other = Row(kind="function", source=first.source.replace("1; }", "2; }"))
    division = divide([first, first, renamed, other])
    assert (set(homes(division)), division.duplicates) == ({first.id, other.id}, 2)


def test_near_copies_share_a_split_and_later_rows_move_none():
    originals = [function(seed) for seed in range(60)]
    copies = [function(seed, "x++;", "g") for seed in range(60)]
    before, division = homes(divide(originals, 0.3, 0.3)), divide(originals + copies, 0.3, 0.3)
    after = homes(division)
    assert set(before.values()) == {"train", "validation", "test"}
    assert before.items() <= after.items()
    assert [after[copy.id] for copy in copies] == [after[original.id] for original in originals]
    assert homes(divide(copies, 0.3, 0.3)) != {copy.id: after[copy.id] for copy in copies}

    def runs(row):
        words = skeleton(row.source, row.language)
        return {tuple(words[at : at + 5]) for at in range(len(words) - 4)}

    every = [(split, runs(row)) for split, rows in division.splits.items() for row in rows]
    assert all(len(a & b) < NEAR * len(a | b) for (s, a), (t, b) in combinations(every, 2) if s != t)


def test_near_copies_share_a_split_though_their_stated_families_differ():
    rows = [function(n // 2, "x++;" * (n % 2)).model_copy(update={"family": f"graph {n}"}) for n in range(40)]
    found = homes(divide(rows, 0.3, 0.3))
    assert len(set(found.values())) == 3
    assert [found[row.id] for row in rows[::2]] == [found[row.id] for row in rows[1::2]]


def test_joined_data_sets_leak_nothing_into_each_others_splits():
    kin = [function(seed).model_copy(update={"family": "graph"}) for seed in (5, 6)]
    first = {"train": [function(0), kin[0]], "validation": [], "test": [function(1)]}
    second = {"train": [function(1, "x++;"), function(0, "x++;")], "validation": [kin[1]], "test": [function(2)]}
    joined = join([first, second])
    assert joined.bridging == 2
    assert joined.splits == {
        "train": [*first["train"], function(0, "x++;")],
        "validation": [],
        "test": [function(1), function(2)],
    }


def test_a_row_that_resembles_two_splits_is_left_out():
    settled = {"train": [function(1, "x++;")], "test": [function(1, "if (x) x--;")]}
    division = divide([function(1)], settled=settled)
    assert (division.bridging, len(homes(division))) == (1, 2)


def test_a_family_and_a_functions_loops_stay_together():
    pairs = [Row(source=f"x = {n};", port="y", family=f"graph {n % 20}") for n in range(100)]
    splits = divide(pairs, 0.3, 0.3).splits
    assert sum(len({row.family for row in rows}) for rows in splits.values()) == 20
    loops = [function(n).model_copy(update={"name": "f", "origin": f"a.c:{n + 1}"}) for n in range(20)]
    assert len(set(homes(divide(loops, 0.3, 0.3)).values())) == 1


def test_a_contained_procedure_and_a_pairs_port_stay_with_what_holds_them():
    def procedure(name, source, line, n):
        return Row(kind="function", language="fortran", name=name, source=source, origin=f"{n}.f90:{line}")

    rows, pairs = [], []
    for n in range(20):
        inner, outer = (function(2 * n + side).source.partition("return")[2].replace("!", "") for side in (0, 1))
        inner = f"subroutine inner\nx = {inner}end subroutine\n"
        host = f"subroutine host\nx = {outer}contains\n{inner}end\n"
        rows += [procedure("host", host, 1, n), procedure("inner", inner, 4, n)]
        one, other = function(2 * n).source, function(2 * n + 1).source
        pairs += [Row(source=one, port=other), Row(source=other, port=one)]
    for given in (rows, pairs):
        found = homes(divide(given, 0.3, 0.3))
        assert len(set(found.values())) == 3
        assert [found[row.id] for row in given[::2]] == [found[row.id] for row in given[1::2]]


def test_rows_that_differ_in_an_operator_or_in_their_calls_are_no_duplicates():
    rows = [Row(kind="function", language="fortran", source=f"c = a .{word}. b") for word in ("lt", "gt")]
    rows += [Row(kind="mpi", source="f();", calls=[{"line": 1, "call": f"MPI_{x}(w)"}]) for x in ("Barrier", "Abort")]
    assert divide(rows).duplicates == 0
    assert Row(source="a\r\n", port="b") == Row(source="a\n", port="b")


@pytest.fixture
def rows_file(tmp_path):
    odd = [
        Row(source="a", port="b", headers=("portwright.h",), origin="by hand", licence="MIT", stars=3),
        Row(kind="mpi", source="f();\n", calls=(Call(line=1, call="MPI_Finalize()"),), origin="x", licence="MIT"),
    ]
    (tmp_path / "portwright.h").write_text("/* the runtime */")
    write_rows(tmp_path / "rows.jsonl", [*map(function, range(30)), *odd])
    return tmp_path / "rows.jsonl"


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_datasets_and_croissant_load_the_folder(rows_file, tmp_path, suffix, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets
    import mlcroissant

    folder = tmp_path / "set"
    splits = build([rows_file], folder, CREDITS, suffix, 0.3, 0.3).splits
    assert (folder / "portwright.h").read_text() == "/* the runtime */"
    loaded = datasets.load_dataset(str(folder), cache_dir=str(tmp_path / "cache"))
    assert {split: [Row(**row) for row in rows] for split, rows in loaded.items()} == splits
    described = mlcroissant.Dataset(folder / "croissant.json")
    assert not described.metadata.issues.errors | described.metadata.issues.warnings
    assert [row["test/source"].decode() for row in described.records("test")] == [row.source for row in splits["test"]]


def test_adding_rows_keeps_the_splits_the_credits_and_the_users_notes(rows_file, tmp_path):
    folder = tmp_path / "set"
    before = homes(build([rows_file], folder, CREDITS, ".jsonl", 0.3, 0.3))
    card = folder / "README.md"
    assert "# Loops: \\<b\\>\\|x" in card.read_text()
    card.write_bytes(b"\xef\xbb\xbf" + card.read_bytes().replace(b"\n", b"\r\n") + b"My note.\r\n")
    write_rows(rows_file, [function(99)])
    assert credits_of(folder, {"date": "2030-01-31"}) == CREDITS
    after = homes(build([rows_file], folder, CREDITS, ".parquet", 0, 0))
    assert after == before | {function(99).id: "train"}
    assert card.read_text().endswith("My note.\n")
    assert not list(folder.glob("*.jsonl"))
    assert sum(map(len, read_data_set(folder).values())) == len(after)


def test_build_replaces_no_readme_of_the_users_and_copies_only_runtime_files(rows_file, tmp_path):
    (tmp_path / "README.md").write_text("Mine")
    with pytest.raises(InputError, match="would replace"):
        build([rows_file], tmp_path, CREDITS)
    write_rows(rows_file, [Row(source="a", port="b", headers=("portwright/../../rows.jsonl",))])
    with pytest.raises(InputError, match="not a runtime file"):
        build([rows_file], tmp_path / "set", CREDITS)


@pytest.mark.parametrize(
    ("name", "built"), [("train.jsonl", False), ("croissant.json", False), ("train.parquet", True)]
)
def test_build_replaces_no_data_of_the_users(rows_file, tmp_path, name, built):
    (folder := tmp_path / "set").mkdir()
    if built:
        build([rows_file], folder, CREDITS)
    (folder / name).write_bytes(rows_file.read_bytes())
    with pytest.raises(InputError, match=name):
        build([rows_file], folder, CREDITS)
    assert (folder / name).read_bytes() == rows_file.read_bytes()


def missing(folder):
    report = assess(folder)
    assert all(bool(item.remedy) != item.met for item in report.items)
    return [item.check for item in report.items if not item.met]


def test_fair_names_what_a_data_set_lacks(rows_file, tmp_path):
    build([rows_file], tmp_path / "bare", Credits("bare", date="2030-01-31"))
    assert missing(tmp_path / "bare") == ["a persistent identifier", "its creators", "an address with an open protocol"]
    build([rows_file], folder := tmp_path / "set", CREDITS)
    for file in folder.iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert assess(folder).score == 1
    write_rows(folder / "train.jsonl", [function(0)])
    assert missing(folder) == ["checksums that match its files"]
    write_rows(rows_file, [Row(source="c", port="d")])
    build([rows_file], folder, CREDITS)
    assert missing(folder) == ["references to its sources", "a licence for all of it"]


def test_fair_reads_a_model_folder(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "t5"}))
    (tmp_path / "pytorch_model.bin").write_bytes(b"")
    before = missing(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"")
    (tmp_path / "README.md").write_text("---\nlicense: mit\n---\n## Limits\nIt knows only short loops.\n## Use\nTBD\n")
    assert assess(tmp_path).kind == "model"
    assert set(before) - set(missing(tmp_path)) == {
        "weights in an open format",
        "a licence for all of it",
        "its limits",
        "metadata that a catalogue can index",
        "metadata in a file apart from the content",
    }
    (tmp_path / "README.md").write_text("---\nlicense: mit\nname: a: b\n---\n")
    with pytest.raises(InputError, match=r"README\.md:3: the front matter is not YAML"):
        assess(tmp_path)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (
            "## Limits\n<!-- Say here what it cannot do. -->\n[More Information Needed]\n### Advice for all users\n",
            set(),
        ),
        ("```sh\n# training and its limits\nrun this with that\n```\n", set()),
        ("## Use\n```sh\n# first\nload it from here\n```\n", {"how to use it"}),
        (
            "## Training\n### Data\nSome loops of ours.\n## Limits\n# Other\nThese words are elsewhere.",
            {"how it was made"},
        ),
    ],
)
def test_fair_counts_only_sections_that_were_filled_in(tmp_path, text, told):
    (tmp_path / "README.md").write_text(text)
    assert {"how to use it", "how it was made", "its limits"} - set(missing(tmp_path)) == told


def test_any_name_comes_back_from_a_cards_front_matter():
    fields = {"authors": ["\U00020bb7\u7530", "a: b\x7f\x85\u2028 c", "\udcff"]}
    assert yaml.safe_load(front_matter(fields).encode().strip(b"-")) == fields
