-- Every row carries the place of its event in the log (position, idx) in its key, and the time of
-- its commit. Inserts are synced, so that the watermark cannot outlive the rows that it vouches for.

CREATE TABLE IF NOT EXISTS watermark (
    position UInt64,
    hash String,
    one UInt8 MATERIALIZED 1 COMMENT 'the same key for every row, so that merges keep only the highest'
) ENGINE = ReplacingMergeTree(position) ORDER BY one
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

CREATE TABLE IF NOT EXISTS job_events (
    position UInt64,
    idx UInt32,
    time DateTime64(9, 'UTC'),
    job UInt64,
    event String COMMENT 'an ebb.v1.Event in protobuf'
) ENGINE = ReplacingMergeTree ORDER BY (job, position, idx)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

CREATE TABLE IF NOT EXISTS attempts (
    position UInt64,
    idx UInt32,
    time DateTime64(9, 'UTC'),
    job UInt64,
    attempt UInt32,
    outcome LowCardinality(String),
    class LowCardinality(String),
    budget UInt32,
    organization UInt32,
    user String,
    pool String,
    gpu_millis Int64,
    guarantee_ns Int64,
    guarantee_broken Bool,
    place_time DateTime64(9, 'UTC'),
    start_time Nullable(DateTime64(9, 'UTC')),
    notice_time Nullable(DateTime64(9, 'UTC')),
    end_time DateTime64(9, 'UTC'),
    used_ns Int64 COMMENT 'from the start to the end, or to the notice if the cluster took it back',
    nodes Array(String)
) ENGINE = ReplacingMergeTree PARTITION BY toYYYYMM(time) ORDER BY (time, position, idx)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

CREATE TABLE IF NOT EXISTS charges (
    position UInt64,
    idx UInt32,
    time DateTime64(9, 'UTC'),
    job UInt64,
    attempt UInt32,
    charge_micros Int64,
    currency String,
    per_gpu_hour_micros Int64,
    seconds Int64,
    sample_price Bool,
    waiver LowCardinality(String),
    forgone_micros Int64
) ENGINE = ReplacingMergeTree PARTITION BY toYYYYMM(time) ORDER BY (time, position, idx)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

CREATE TABLE IF NOT EXISTS demand (
    position UInt64,
    idx UInt32,
    time DateTime64(9, 'UTC'),
    pool String,
    capacity_gpu_millis Int64,
    level_gpu_millis Int64,
    peak_gpu_millis Int64,
    longest_spot_wait_ns Int64,
    organizations Array(UInt32),
    organization_levels Array(Int64),
    organization_peaks Array(Int64)
) ENGINE = ReplacingMergeTree PARTITION BY toYYYYMM(time) ORDER BY (time, position, idx)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;
