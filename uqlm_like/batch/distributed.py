"""Scoring a Ray Data dataset on many workers."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from uqlm_like.batch.arrow import column_of, result_types
from uqlm_like.batch.cells import as_shown
from uqlm_like.batch.field_columns import FIELD_COLUMNS, field_cells
from uqlm_like.batch.layout import Layout, Merge
from uqlm_like.batch.readers import PROMPT_COLUMNS
from uqlm_like.batch.source import matching_column
from uqlm_like.concurrency import run_sync
from uqlm_like.engine.run import Run
from uqlm_like.errors import InputError, describe, missing_extra, unknown_name
from uqlm_like.llm.client import Client
from uqlm_like.llm.wrappers import routes_of
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.row import Row

if TYPE_CHECKING:
    from ray.data import Dataset

MakeQuantifier = Quantifier | Callable[[], Quantifier]


class BatchScorer:
    """The class for `map_batches`, with `batch_format="pyarrow"` and a pool of `workers` actors.

    An actor keeps one quantifier, so it loads each model once, and it keeps to its share of
    `max_calls_per_min` and `max_concurrency`. The arguments are those of `score_dataset`.
    """

    def __init__(
        self,
        uq: MakeQuantifier,
        workers: int,
        column: str | None = None,
        num_responses: int | None = None,
        adaptive: bool | None = None,
    ) -> None:
        self.uq = _share(uq if isinstance(uq, Quantifier) else uq(), workers)
        self.column = column

        async def start() -> Run:
            return self.uq.start(num_responses, adaptive=adaptive)

        self.run = run_sync(start())

    def __call__(self, batch: pa.Table) -> pa.Table:
        layout = Layout(self._prompt_column(batch.column_names), asks_model=True)
        rows = run_sync(self._rows(layout, batch[layout.prompt].to_pylist()))
        results = [field_cells(row) | row.to_dict() for row in rows]
        # Every batch must have one schema, whether or not its own answers have fields.
        columns = dict.fromkeys([*self.run.scoring.columns, *FIELD_COLUMNS])
        merge = Merge.of(batch.column_names, list(columns), layout)
        types = result_types(self.uq.scorers)
        added = [column_of([row.get(name) for row in results], types[name]) for name in merge.added]
        return pa.table([*(batch[name] for name in merge.kept), *added], names=merge.columns)

    async def _rows(self, layout: Layout, prompts: list[Any]) -> list[Row]:
        def item(prompt: Any) -> Any:
            try:
                return layout.item({str(layout.prompt): as_shown(prompt)})
            except InputError as problem:
                return problem  # the run fails this row alone

        rows = [row async for row in self.run.rows(map(item, prompts))]
        return list(self.run.result(rows))

    def _prompt_column(self, names: list[str]) -> str:
        wanted = PROMPT_COLUMNS if self.column is None else (self.column,)
        if (column := matching_column({name: name for name in names}, wanted)) is None:
            raise unknown_name("column", wanted[0], names)
        return column


def _share(uq: Quantifier, workers: int) -> Quantifier:
    """A copy of `uq` with one worker's part of its limits."""
    if not isinstance(uq, Quantifier):
        raise InputError(f"The function must return a quantifier, not {type(uq).__name__}.")
    most = min(client.limits.max_concurrency for client in (uq.client, *uq.client.peers.values()))
    if not isinstance(workers, int) or not 1 <= workers <= most:
        raise InputError(
            f"`workers` is a whole number from 1 to max_concurrency ({most}), which is divided "
            f"among them, not {workers!r}."
        )
    models = [uq.llm, *(peer.llm for peer in uq.recipe.resources.peers)] if workers > 1 else []
    routes = [route for llm in models if llm is not None for route in routes_of(llm)]
    if any(route.model.rate_limiter for route in routes):
        raise InputError(
            "Each worker would get the whole of the model's `rate_limiter`. Remove it, and give "
            "the quantifier `max_calls_per_min`, which is divided."
        )
    return Quantifier(uq.llm, uq.recipe, _divided(uq.client, workers))


def _divided(client: Client, workers: int) -> Client:
    rate = client.limits.max_calls_per_min
    limits = client.limits.replace(
        max_concurrency=client.limits.max_concurrency // workers,
        max_calls_per_min=rate and rate / workers,
    )
    return Client(limits, {name: _divided(own, workers) for name, own in client.peers.items()})


def score_dataset(
    dataset: "Dataset",
    uq: MakeQuantifier,
    *,
    workers: int,
    column: str | None = None,
    num_responses: int | None = None,
    adaptive: bool | None = None,
    batch_size: int = 256,
    **resources: Any,
) -> "Dataset":
    """The dataset's rows in their order, with the columns of an output file added.

    The result is materialized, because a lazy one would pay again each time it is read.

    Args:
        dataset: Has a column `prompt` or `question`, or the one that `column` names.
        uq: A quantifier, or a function that makes one. Models with HTTP clients, such as
            ChatOpenAI, cannot be sent to a worker and need the function.
        workers: How many actors score. The quantifier's limits hold for all of them together.
        batch_size: The rows that a worker takes at a time.
        resources: What each worker gets, such as `num_gpus=1`.
    """
    try:
        from ray import cloudpickle
        from ray.data import ActorPoolStrategy
    except ImportError:
        raise missing_extra("Scoring on Ray", "ray") from None
    arguments = (uq, workers, column, num_responses, adaptive)
    BatchScorer(*arguments)  # a wrong option fails here, and not in every worker
    try:
        cloudpickle.dumps(uq)
    except Exception as error:
        raise InputError(
            f"`uq` cannot be sent to the workers ({describe(error)}). Pass a function that makes "
            "the model and the quantifier: lambda: BlackBoxUQ(ChatOpenAI(model=...))."
        ) from error
    # A block goes to one worker, so a few large ones would leave the others' shares unused.
    scored = dataset.repartition(target_num_rows_per_block=batch_size).map_batches(
        BatchScorer,
        fn_constructor_args=arguments,
        batch_format="pyarrow",
        batch_size=batch_size,
        compute=ActorPoolStrategy(size=workers),
        **resources,
    )
    # Ray shares this context with the caller's dataset. The result gets a copy of it.
    execution = scored.context.execution_options
    was_ordered, execution.preserve_order = execution.preserve_order, True
    try:
        return scored.materialize()
    finally:
        execution.preserve_order = was_ordered
