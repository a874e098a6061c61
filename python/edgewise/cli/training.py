"""`edgewise train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edgewise.cli.inspecting import Store
from edgewise.cli.remote import CACHE_MB, Address, CacheMegabytes, DeletedNodes, remote_options
from edgewise.training.settings import (
    DEFAULT_FANOUT,
    DEFAULT_LAYERS,
    LINK_DEFAULTS,
    Model,
    Settings,
    TaskName,
    fanouts_for,
)


def _option(panel: str, help: str, metavar: str | None = None, default: Any = True) -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=default, rich_help_panel=panel)


def _by_task(name: str) -> str:
    return f"{getattr(Settings, name)}, or {LINK_DEFAULTS[name]:g} for links"


def train(
    store: Store,
    run: Annotated[Path, typer.Argument(help="The folder to write.", show_default=False)],
    task: Annotated[
        TaskName, _option("Data", "node is regression if the label has fractions.")
    ] = Settings.task,
    node_type: Annotated[
        str | None, _option("Data", "The nodes to predict for.", "TYPE", "those with the label")
    ] = None,
    label: Annotated[
        str | None, _option("Data", "The column to predict.", "NAME", "the imported label")
    ] = None,
    features: Annotated[
        list[str] | None, _option("Data", "The features to use.", "A,B", "all")
    ] = None,
    standardize: Annotated[
        bool, _option("Data", "Give continuous features mean 0 and variance 1.")
    ] = Settings.standardize,
    undirected: Annotated[
        bool,
        typer.Option(
            "--undirected/--directed",
            help="Pass messages both ways, or only from source to destination.",
            rich_help_panel="Data",
        ),
    ] = Settings.undirected,
    edge_type: Annotated[
        str | None, _option("Links", "The relation to predict.", "[SRC:]NAME[:DST]", "the only one")
    ] = None,
    time: Annotated[
        str | None, _option("Links", "Hold out the latest by this column.", "NAME", "at random")
    ] = None,
    top_k: Annotated[int, _option("Links", "The k of hits@k.", "K")] = Settings.top_k,
    model: Annotated[Model, _option("Model", "The kind of layer.")] = Settings.model,
    hidden: Annotated[int, _option("Model", "The width of hidden layers.")] = Settings.hidden,
    layers: Annotated[
        int | None, _option("Model", "The number of layers.", default=str(DEFAULT_LAYERS))
    ] = None,
    dropout: Annotated[
        float | None, _option("Model", "The share dropped.", default=_by_task("dropout"))
    ] = None,
    epochs: Annotated[
        int | None,
        _option("Training", "Train exactly so long.", default="until validation stops improving"),
    ] = None,
    fanouts: Annotated[
        str | None,
        _option(
            "Training",
            "Neighbours drawn at every hop, or at each; -1 takes all.",
            "N,N",
            str(DEFAULT_FANOUT),
        ),
    ] = None,
    batch_size: Annotated[
        int | None,
        _option("Training", "The most nodes or links in a step.", default=_by_task("batch_size")),
    ] = None,
    learning_rate: Annotated[float, _option("Training", "For Adam.")] = Settings.learning_rate,
    weight_decay: Annotated[
        float | None, _option("Training", "For Adam.", default="less with more labels")
    ] = None,
    seed: Annotated[int, _option("Training", "Decides every random choice.")] = Settings.seed,
    device: Annotated[str, _option("Training", "A PyTorch device.", "D")] = Settings.device,
    source: Address = None,
    cache_mb: CacheMegabytes = CACHE_MB,
    deleted: DeletedNodes = "error",
) -> None:
    """Train a model to predict each node's class or number, or new links."""
    from edgewise.progress import display
    from edgewise.training.team import joined
    from edgewise.training.train import train

    with joined(device) as team, display(silent=team.rank > 0) as shown:
        settings = Settings.of(
            task=task,
            model=model,
            node_type=node_type,
            label=label,
            edge_type=edge_type,
            time=time,
            top_k=top_k,
            features=[name for names in features for name in names.split(",")]
            if features
            else None,
            hidden=hidden,
            fanouts=fanouts_for(layers, fanouts),
            dropout=dropout,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            standardize=standardize,
            undirected=undirected,
            seed=seed,
            device=device,
        )
        train(store, run, settings, shown, team, **remote_options(source, cache_mb, deleted))
