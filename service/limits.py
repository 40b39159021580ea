"""How much a caller may ask for. Each is a setting, such as `RIATA_MAX_COLUMNS`."""

from pydantic import BaseModel, PositiveInt

GIB = 2**30
DATABASE_TIMEOUT_SECONDS = 10
S3_TIMEOUT_SECONDS = 20  # SeaweedFS holds writes for up to 15 s after it starts


class Limits(BaseModel, frozen=True):
    database_timeout_seconds: PositiveInt = DATABASE_TIMEOUT_SECONDS
    s3_timeout_seconds: PositiveInt = S3_TIMEOUT_SECONDS
    max_upload_bytes: PositiveInt = 32 * GIB
    max_decompressed_bytes: PositiveInt = 32 * GIB
    max_json_bytes: PositiveInt = GIB // 4  # a JSON request body, which is held in memory
    max_json_depth: PositiveInt = 32
    max_workbook_bytes: PositiveInt = GIB // 2  # unpacked; also one compressed Arrow batch
    max_columns: PositiveInt = 1_000_000
    max_terms: PositiveInt = 1_000_000  # columns after encoding
    max_polynomial_terms: PositiveInt = 10_000
    max_cells: PositiveInt = 20_000_000_000  # stored values after encoding, when streamed
    max_cells_in_memory: PositiveInt = 250_000_000  # the same, for solvers that hold all rows
    max_fits: PositiveInt = 250_000  # folds × alphas × ratios × outputs
    max_contributions: PositiveInt = 250_000_000  # rows × features × outputs, with `explain`
