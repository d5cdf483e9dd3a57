"""The kernel that makes a gradient one tile at a time, and moves the weights by each tile at once.

An update waits for the divider or for memory, and a product for neither. So the weights are
fetched while their gradient is made, and the next tile starts while they are still being moved.
"""

from functools import cache

from nblab.kernels.cpu.product_kernels import WIDEST, Tile, tallest, tile_of_product
from nblab.kernels.cpu.simd.kernel import Kernel
from nblab.kernels.cpu.simd.vectors import Address, Int, loop
from nblab.kernels.cpu.sweep_kernels import Lanes, SweepWriter
from nblab.kernels.tape import OperandKind, Rule

SHAPES = {width: Tile(tallest(width), width) for width in range(2, WIDEST + 1)}
"""Its tiles, by their width."""


@cache
def learning_kernel(rule: Rule) -> Kernel:
    planes = [
        n for n, kind in rule.operands.items() if kind is OperandKind.MATRIX and n != "gradient"
    ]

    def learn(
        tile: Tile,
        pitch: Int,
        a: Address,
        a_pitch: Int,
        a_step: Int,
        b: Address,
        b_pitch: Int,
        rows: Int,
        depth: Int,
        ahead: Address,
        *at: Address,
    ) -> None:
        """Moves [rows, strip] of the weights by a[rows, depth] @ b[depth, strip].

        `ahead` lists, for each step of the depth, a place within a tile to ask memory for.
        """
        sweep = SweepWriter(rule, Lanes.WEIGHTS, pitch, ahead, at)
        known = sweep.from_scalars()
        for top in loop(rows, tile.height):

            def fetch(k: Int, top: Int = top) -> None:
                for name in planes:
                    (sweep.at[name] + top * pitch + (ahead + k).int32()).prefetch()

            left = a + top * a_pitch
            gradient = tile_of_product(tile, left, a_pitch, a_step, b, b_pitch, depth, fetch)
            for (i, j), vector in gradient.items():
                sweep.held["gradient"] = vector
                for name, result in sweep.results(top + i, Int(j), {**known}).items():
                    (sweep.at[name] + (top + i) * pitch + j).store(result)

    key = rule.graph, rule.operands
    return Kernel(learn, SHAPES.values(), addresses=len(rule.operands), key=key)
