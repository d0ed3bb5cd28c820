"""Looking ahead in a file's blocks, and cutting them anew."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import polars as pl

from everlearn.tables.files.read import read_blocks
from everlearn.tables.files.source import Block, Source


def with_leading(source: Source) -> tuple[Block, Iterator[Block]]:
    """A file's first block, and all its blocks."""
    blocks = read_blocks(source)
    leading = next(blocks)
    return leading, chain([leading], blocks if source.is_pipe else _read_ahead(blocks))


def _read_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """The same blocks, each parsed on another thread while the one before it is used."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = reader.submit(next, blocks, None)
            yield block


def in_steps(blocks: Iterator[Block], step: int) -> Iterator[Block]:
    """The same rows, cut only at multiples of `step`."""
    waiting: Block = []
    for block in blocks:
        if len(waiting):
            needed = step - len(waiting)
            waiting, block = _joined(waiting, block[:needed]), block[needed:]
            if len(waiting) < step:
                continue
            yield waiting
        whole = len(block) // step * step
        if whole:
            yield block[:whole]
        waiting = block[whole:]
    if len(waiting):
        yield waiting


def _joined(first: Block, second: Block) -> Block:
    if isinstance(first, pl.DataFrame) and isinstance(second, pl.DataFrame):
        return pl.concat([first, second], how="vertical_relaxed")
    return [*first, *second]
