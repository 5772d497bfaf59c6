"""A run over several machines. Each runs the same command, and the first alone writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from crohnlab.config.schema import Config
from crohnlab.errors import UserError


def node_rank(config: Config) -> int:
    if (nodes := config.trainer.num_nodes) == 1:
        return 0
    rank = os.environ.get("NODE_RANK", os.environ.get("SLURM_NODEID", ""))
    if (
        rank not in map(str, range(nodes))
        or not {"MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys()
    ):
        raise UserError(
            f"trainer.num_nodes is {nodes}. Submit with `sweep --slurm`; or set MASTER_ADDR, "
            f"MASTER_PORT and a NODE_RANK from 0 to {nodes - 1} on each machine."
        )
    return int(rank)


@contextmanager
def meeting_place(config: Config, fold: int) -> Iterator[None]:
    """Each fold has its own port, or a quick node could join the fold that is just ending."""
    before = dict(os.environ)
    os.environ["NODE_RANK"] = str(node_rank(config))
    if config.trainer.num_nodes > 1:
        os.environ["MASTER_PORT"] = str(int(before["MASTER_PORT"]) + fold - 1)
    try:
        yield
    finally:
        for name in ("NODE_RANK", "MASTER_PORT"):
            os.environ.pop(name, None)
            os.environ.update({name: before[name]} if name in before else {})
