"""Several processes that train together, and `edgewise train` after a kill."""

import itertools
import os
import re
import runpy
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.nn.parallel import DistributedDataParallel

import edgewise as ew
from edgewise import cli
from edgewise.training import checkpoints, learner, node_task, vectors
from edgewise.training.link_task import LinkTask
from edgewise.training.settings import Settings
from edgewise.training.team import joined
from rank_cases import job, torchrun
from training_cases import contents_of, metrics_of, refusal, store_of, tables, train, weights_of

pytestmark = pytest.mark.usefixtures("in_empty_folder")

KILLED = -signal.SIGKILL


@pytest.fixture
def store():
    return store_of(Path("g.ew"), *tables())


def typed_store():
    """Clubs have no features, so they get learned vectors."""
    nodes, edges = tables()
    clubs = edges.dst.astype(int) % 50
    joins = edges.assign(dst=clubs)[:100]
    return store_of(
        Path("g.ew"),
        {"user": nodes, "club": clubs.drop_duplicates().to_frame("id")},
        {("user", "knows", "user"): edges, ("user", "joins", "club"): joins},
    )


# Loaders


def compare_gradients():
    dist.init_process_group("gloo")
    g = ew.open("g.ew")
    g.x = g.x / g.x.max(0).values
    loader = ew.NeighborLoader(g, [-1, -1], g.train_mask, 17, shuffle=True, distributed=True)
    order = ew.NeighborLoader(g, [], g.train_mask, 3 * 17, shuffle=True, seed=loader.seed)
    for kind in (ew.nn.GraphSAGE, ew.nn.GCN, ew.nn.GAT):
        torch.manual_seed(loader.rank)
        model = kind(3, 8, 2, 3)
        replica, alone = DistributedDataParallel(model), kind(3, 8, 2, 3)
        alone.load_state_dict(model.state_dict())
        for batch, union in zip(loader, order, strict=True):
            total = F.cross_entropy(replica(batch), batch.y[: batch.batch_size], reduction="sum")
            (total * loader.world_size / batch.global_batch_size).backward()
            F.cross_entropy(alone(g)[union.n_id], union.y).backward()
            for ours, expected in zip(model.parameters(), alone.parameters(), strict=True):
                torch.testing.assert_close(ours.grad, expected.grad)
    print(batch.batch_size, end="")
    del replica  # before its group, as in the example
    dist.destroy_process_group()


def test_ddps_gradients_are_those_of_one_process_on_all_the_seeds(store):
    assert job(3, compare_gradients) == ([0, 0, 0], ["9", "0", "0"], "")


def disagree():
    dist.init_process_group("gloo")
    g, rank = ew.open("g.ew"), dist.get_rank()
    differences = {
        "seed=0, but rank 1 has seed=1": {"seed": rank},
        "seeds=2, checksum": {"input_nodes": [5, rank]},
        "batch_size=1": {"batch_size": 1 + rank},
        "shuffle=False": {"shuffle": rank > 0},
        "num_neighbors=": {"num_neighbors": [1 + rank]},
        "num_edges=": {"data": g.to_undirected() if rank else g},
    }
    for cause, options in differences.items():
        loader = ew.NeighborLoader(**{"data": g, "num_neighbors": [1]} | options, distributed=True)
        with pytest.raises(ValueError, match=f"disagree about the loader: rank 0 has {cause}"):
            iter(loader)
    loader = ew.RandomNodeLoader(g, 4, distributed=True)
    loader.set_epoch(rank)
    with pytest.raises(ValueError, match="rank 1 has epoch=1"):
        iter(loader)
    subset = torch.utils.data.Subset([g, g], [rank, 1 - rank])
    with pytest.raises(ValueError, match="the dataset's indices"):
        iter(ew.DataLoader(subset, distributed=True))
    dist.destroy_process_group()


def test_ranks_that_disagree_all_raise(store):
    assert job(2, disagree) == ([0, 0], ["", ""], "")


def test_the_example_runs_under_torchrun_and_without(capsys, monkeypatch):
    nodes, edges = tables()
    store_of("g.ew", nodes.assign(income=nodes.income / 3000 - 17), edges)
    example = Path(__file__).parents[2] / "examples/ranks.py"
    monkeypatch.setattr(sys, "argv", ["ranks.py", "g.ew"])
    runpy.run_path(str(example), run_name="__main__")
    for out in (capsys.readouterr().out, torchrun(example, "g.ew")):
        assert float(re.fullmatch(r"Test accuracy: (.*)% of 30 nodes\n", out)[1]) > 60


# The command


def run_train(run, options, last_step=None, victim=0):
    """It saves whenever it may, and one rank is killed in the step after `last_step`."""
    checkpoints._WORK_PER_SAVE = checkpoints._LEAST_SECONDS_WITHIN_EPOCH = 0
    step, steps = learner.Learner.step, itertools.count()

    def step_or_die(self):
        if next(steps) == last_step and os.environ["RANK"] == str(victim):
            os.kill(os.getpid(), signal.SIGKILL)
        step(self)

    learner.Learner.step = step_or_die
    own = [str(option).replace("RANK", os.environ["RANK"]) for option in options]
    sys.argv = ["edgewise", "train", "g.ew", run, "--epochs", "4", "--hidden", "8", *own]
    cli.main()


def results_of(run):
    return {path.name: content for path, content in contents_of(Path(run)).items()}


def vectors_of(run):
    return ew.open(Path(run) / "vectors.ew").ndata["vector"]


TASKS = {
    "classes": ["--batch-size", 18],
    "numbers": ["--label", "income", "--batch-size", 18],
    "whole graph": ["--model", "gat"],
    "links": ["--task", "link", "--batch-size", 200],
    "typed": ["--batch-size", 18, "--fanouts", 1],
    "typed links": ["--task", "link", "--edge-type", "joins", "--batch-size", 6, "--epochs", 1],
}


@pytest.mark.parametrize(
    ("task", "size"),
    [
        ("classes", 3),
        ("whole graph", 2),
        ("links", 2),
        ("typed", 3),
        ("typed", 1),
        ("typed links", 3),
    ],
)
def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(store, task, size):
    if "typed" in task:
        typed_store()
    unbroken = job(size, run_train, "unbroken", TASKS[task])
    assert (unbroken.codes, unbroken.errors) == ([0] * size, "")
    assert "Wrote unbroken" in unbroken.out[0]
    assert not any(unbroken.out[1:])

    earlier = contents_of(train(store, Path("run"), "--epochs", 1))
    last_step = 2 if task == "whole graph" else 6
    killed = job(size, run_train, "run", TASKS[task], last_step, size - 1)
    assert killed.codes == [1] * (size - 1) + [KILLED]
    assert re.fullmatch(
        r"edgewise: rank \d cannot reach another rank: .*\n" * (size > 1), killed.errors
    )
    assert contents_of(Path("run")) == earlier

    resumed = job(size, run_train, "run", TASKS[task])
    assert f"Resuming after {'epoch 2' if task == 'whole graph' else 'step'}" in resumed.out[0]
    assert results_of("run") == results_of("unbroken")
    assert sorted(os.listdir()) == ["g.ew", "run", "unbroken"]


@pytest.mark.parametrize("task", ["numbers", "whole graph", "typed"])
def test_ranks_learn_what_one_process_does_where_nothing_is_random(store, task, monkeypatch):
    """Two of the four ranks have an empty last batch."""
    if task == "typed":
        typed_store()
    options = [*TASKS[task], "--dropout", 0, "--fanouts", -1, "--batch-size", 8, "--epochs", 2]
    monkeypatch.setattr(vectors, "_LEAST_BLANKED_SHARE", 0)
    assert job(4, run_unblanked, options, hosts=2).codes == [0] * 4
    ours, alone = Path("run"), train(store, Path("alone"), *options)
    for found, expected in zip(*(metrics_of(r)["history"] for r in (ours, alone)), strict=True):
        assert found == pytest.approx(expected, rel=1e-3)
    torch.testing.assert_close(weights_of(ours), weights_of(alone), rtol=0, atol=1e-3)
    if task == "typed":
        torch.testing.assert_close(vectors_of(ours), vectors_of(alone), rtol=0, atol=1e-3)


def run_unblanked(options):
    vectors._LEAST_BLANKED_SHARE = 0
    run_train("run", options)


def test_a_rank_may_have_no_link_to_learn_or_to_validate():
    ew.Graph([range(8), range(1, 9)]).save("g.ew")
    options = ["--task", "link", "--directed", "--epochs", 1]
    assert job(4, run_train, "run", options).codes == [0] * 4
    metrics = metrics_of(Path("run"))
    assert (metrics["train_links"], metrics["val_links"]) == (6, 1)
    assert metrics["history"][0]["val_auc"] == metrics["val_auc"]


def file_of(array):
    address = np.asarray(array).ctypes.data
    for line in Path("/proc/self/maps").read_text().splitlines():
        first, end = (int(bound, 16) for bound in line.split()[0].split("-"))
        if first <= address < end:
            return " ".join(line.split()[5:])
    return None


def show_where_edges_lie():
    if os.environ["RANK"] == "0":  # no rank may count on the writer to have removed its file
        Path.unlink = lambda *_, **__: None
    with joined("cpu") as team:
        for kind, settings in ((node_task.NodeTask, Settings()), (LinkTask, Settings("link"))):
            print(file_of(kind(ew.open("g.ew"), settings, team).graph.relation().adjacency.indices))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_ranks_of_a_host_map_one_copy_of_the_edges(store):
    _, (first, second), errors = job(2, show_where_edges_lie)
    assert (first, errors) == (second, "")
    assert first.count(".ew (deleted)") == 2
    assert os.listdir() == ["g.ew"]
    ew.from_tables(*tables(), undirected=True).save(store)
    assert job(2, show_where_edges_lie).out[1].startswith(f"{store.resolve()}\n")


@pytest.mark.parametrize(
    ("run", "options", "cause"),
    [
        ("g.ew", [], "g.ew is a file"),
        ("run", ["--label", "colour"], "no column 'colour'"),
        ("run", ["--epochs", "RANK"], "--epochs must be at least 1"),
        ("run", ["--seed", "RANK"], "rank 0 has --seed=0, but rank 1 has --seed=1"),
        ("run", ["--learning-rate", 1e30], "the loss became"),
        ("run", ["--device", "cuda:0"], "say --device cuda, not cuda:0"),
    ],
)
def test_an_error_on_any_rank_is_one_line(store, run, options, cause):
    failed = job(2, run_train, run, options)
    assert failed.codes == [1, 1]
    assert re.fullmatch(f"edgewise: .*{cause}.*\n", failed.errors)
    assert os.listdir() == ["g.ew"]


def test_train_under_torchrun(store):
    Path("command.py").write_text(
        "import atexit, os, runpy, subprocess\n"
        # Through cat, which goes on past a thread that has just ended.
        "threads = lambda: subprocess.getoutput(f'cat /proc/{os.getpid()}/task/*/comm')\n"
        "atexit.register(lambda: print('Threads:', threads()))\n"
        "runpy.run_module('edgewise', run_name='__main__')"
    )
    out = torchrun("command.py", "train", store, "run", "--epochs", 8)
    assert (out.count("Threads:"), out.count("gloo")) == (2, 0)  # which could abort the exit
    assert (out.count("Ranks: 2"), out.count("Wrote run")) == (1, 1)
    assert metrics_of(Path("run"))["test_accuracy"] > 0.7


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("option", "it has --seed 0, and this run 1"),
        ("store", "it is of another store"),
        ("ranks", "it has ranks 2, and this run 1"),
    ],
)
def test_another_runs_checkpoint_is_not_used(store, change, cause, capsys):
    job(2 if change == "ranks" else 1, run_train, "run", [], 2)
    if change == "store":
        store_of(store, *tables(seed=1))
    mine = Path("run.checkpoint-0123456789ab.safetensors")
    mine.write_text("mine")
    mine.with_suffix(".draft").mkdir()  # as a kill during a save leaves it
    (mine.with_suffix(".draft") / "checkpoint").touch()
    options = ["--seed", int(change == "option")]
    train(store, Path("run"), *options)
    assert re.search(f"Note: not resuming from run.checkpoint.*: {cause}", capsys.readouterr().out)
    assert weights_of(Path("run")) == weights_of(train(store, Path("fresh"), *options))
    assert sorted(os.listdir()) == ["fresh", "g.ew", "run", mine.name]


@pytest.mark.parametrize("is_cut_short", [True, False])
def test_a_damaged_checkpoint_is_neither_used_nor_overwritten(store, is_cut_short):
    job(1, run_train, "run", [], 2)
    [checkpoint] = Path().glob("run.checkpoint-*")
    *content, last = checkpoint.read_bytes()
    checkpoint.write_bytes(bytes(content if is_cut_short else [*content, last ^ 1]))
    before = contents_of(Path())
    assert "is damaged" in refusal("train", store, "run", "--epochs", 4, "--hidden", 8)
    assert contents_of(Path()) == before
