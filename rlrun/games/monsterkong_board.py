"""MonsterKong's board: a grid of walls, ladders and coin marks, and what a figure on it touches."""

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import uniform
from rlrun.games.boxes import Box, centred

ROWS, COLUMNS = 32, 33
CELL = 15  # pixels along a side of a cell, and of the box of everything that moves
EMPTY, WALL, LADDER, COIN_MARK = range(4)
FEWEST_COINS, MOST_COINS = 16, 26


@kernel
def body(x: float, y: float) -> Box:
    return centred(x, y, CELL, CELL)


@kernel
def cells_under(x: float, y: float) -> tuple[range, range]:
    """The rows and columns that a figure centred on (x, y) overlaps. Beyond the grid there is nothing."""
    left, top, _, _ = body(x, y)
    rows = range(max(top // CELL, 0), min((top + CELL - 1) // CELL + 1, ROWS))
    return rows, range(max(left // CELL, 0), min((left + CELL - 1) // CELL + 1, COLUMNS))


@kernel
def row_touched(grid: Array, kind: int, x: float, y: float) -> int:
    """The highest row in which a figure centred on (x, y) overlaps a cell of this kind, or -1."""
    rows, columns = cells_under(x, y)
    for row in rows:
        for column in columns:
            if grid[row, column] == kind:
                return row
    return -1


@kernel
def touches(grid: Array, kind: int, x: float, y: float) -> bool:
    return row_touched(grid, kind, x, y) >= 0


@kernel
def lay_board(grid: Array, rng: Record) -> None:
    grid[:] = EMPTY
    grid[:31, 0] = grid[:31, 32] = WALL
    grid[10:31:5] = WALL  # the floors
    grid[15, 27:32] = grid[20, 1:6] = grid[25, 27:32] = EMPTY  # and their holes
    grid[:4, 9] = grid[4, :10] = WALL  # the princess's room
    grid[4:10, 7:9] = LADDER
    column = 7
    for floor in range(10, 30, 5):
        above = column
        while above - 4 <= column <= above + 5:  # never straight below the last ladder
            column = 7 + int(uniform(rng, 0.0, 1.0) * (500 / 15 - 20))
        grid[floor : floor + 5, column : column + 2] = LADDER


@kernel
def scatter_coins(grid: Array, coins: Array, rng: Record) -> int:
    """Marks new coins on the grid, lists their (row, column) in `coins`, and returns how many there are."""
    count, room = 0, True
    while count < FEWEST_COINS and room:  # the marks that wins leave behind can use up all the room
        room = False
        for row in range(6, ROWS - 2):
            for column in range(1, COLUMNS):
                above_floor = grid[row + 1, column] == WALL or grid[row + 2, column] == WALL
                if grid[row, column] != EMPTY or not above_floor:
                    continue
                lucky = int(1000 * uniform(rng, 0.0, 1.0)) % 35 == 0
                if count < MOST_COINS and grid[row, column - 1] != COIN_MARK:
                    room = True
                    if lucky:
                        grid[row, column] = COIN_MARK
                        coins[count, 0], coins[count, 1] = row, column
                        count += 1
    return count
