"""Every limit on input, in one place. docs/input-files.md states them."""

MAX_COLUMNS = 10_000
FREE_COLUMNS = 100  # a model with more takes on a new column only once that has had enough values
MAX_WAITING_COLUMNS = 5_000  # names that are remembered though they are no features
MAX_ENTITIES = 8  # columns by which history is kept
RECENT_ROWS = 2_000  # of a history, among which a row that comes late still finds its place
MAX_ORDERED_CELLS = 25_000_000  # of a file, features of history included, that are put in order of time together
MAX_CLASSES = 2_000
MAX_FRACTIONAL_CLASSES = 10  # half-star ratings are classes; more such labels are a measurement
MAX_CATEGORIES = 1_024  # a column's further values are hashed into as many codes again
RICH_HASHED_CODES = 1 << 23  # or into this many in a rich schema; float32 still holds every code exactly
MAX_TEXT_LENGTH = 2_000  # the characters of a text that are read
MAX_CATEGORY_LENGTH = 200  # longer texts are shortened, and told apart by a checksum
EXACT_WHOLES = 2**53  # larger numbers cannot be told from their neighbours
MAX_MAGNITUDE = 1e150  # its square is still finite
MAX_LINE_BYTES = 4 << 20
MAX_JSON_DEPTH = 32
MAX_WORKBOOK_BYTES = 1 << 30  # unpacked; a sheet is held in memory
LEADING_ROWS = 1_000  # the rows of a file from which its kinds and number style are settled
ENOUGH_ROWS = 20  # from which a class, a column or a run of rows counts: fewer may be chance, or a slip
